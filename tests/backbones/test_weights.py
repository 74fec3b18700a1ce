"""Adapters are applied, and a model that would run wrongly is refused by `doctor` and by a job in the same words."""

import json
import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

from groundflow.backbones.loading import load_backbone
from groundflow.cli.main import main
from groundflow.config.generation import GeneratorExperiment
from groundflow.errors import UserError
from groundflow.generation.load import load_generator
from tests.plain import plain_model

IDS = torch.arange(12)[None]


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(path, change):
    save_file(change(load_file(path)), path)


def add_adapter(base, folder, targets=("q_proj", "up_proj"), **options):
    """Returns the adapted model's logits."""
    adapted = get_peft_model(
        plain_model(base), LoraConfig(target_modules=[*targets], init_lora_weights=False, **options)
    )
    for name, weight in adapted.named_parameters():
        weight.data *= 2 if "modules_to_save" in name else 1
    adapted.save_pretrained(folder, save_embedding_layers=False)
    return adapted(input_ids=IDS).logits.detach()


def logits(folder):
    return load_backbone(folder, precision="fp32").model(input_ids=IDS).logits


def doctors_faults(folder, capsys, **experiments):
    (config := folder / "my.yaml").write_text(json.dumps({"experiments": experiments}))
    main(["doctor", "--configfile", str(config), "--directory", str(folder)])
    lines = capsys.readouterr().out.splitlines()
    return dict(line.removeprefix("FAULT  experiment ").split(": ", 1) for line in lines if line.startswith("FAULT"))


@pytest.mark.parametrize("layout", ["beside its base", "alone", "alone, with the names of transformers 4"])
def test_an_adapter_is_applied(tiny_backbone, tmp_path, capsys, layout):
    base, folder = tiny_backbone("qwen2_5_vl"), tmp_path / "tuned"
    if layout == "beside its base":
        shutil.copytree(base, folder)
    expected = add_adapter(base, folder)
    if "names" in layout:
        edit_weights(
            folder / "adapter_model.safetensors",
            lambda old: {k.replace(".language_model.", ".").replace("model.visual", "visual"): old[k] for k in old},
        )
    assert not torch.allclose(expected, logits(base), atol=0.1)
    torch.testing.assert_close(logits(folder), expected, atol=1e-3, rtol=0)
    assert not doctors_faults(tmp_path, capsys, tuned={"generator": str(folder)})


@pytest.mark.filterwarnings("ignore:.*tie_word_embeddings")
@pytest.mark.parametrize("options", [{"targets": ["lm_head"]}, {"modules_to_save": ["lm_head"]}, {"use_dora": True}])
def test_other_kinds_of_adapter_on_tied_embeddings_are_applied_and_saved_whole(tiny_backbone, tmp_path, options):
    expected = add_adapter(tiny_backbone("qwen2_vl"), tmp_path / "tuned", **options)
    backbone = load_backbone(tmp_path / "tuned", precision="fp32")
    backbone.model.save_pretrained(tmp_path / "saved")
    backbone.processor.save(tmp_path / "saved")
    torch.testing.assert_close(logits(tmp_path / "saved"), expected, atol=1e-3, rtol=0)


def test_each_unusable_model_is_refused_alike_by_doctor_and_the_job(tiny_backbone, tmp_path, capsys):
    base, head = tiny_backbone("qwen2_5_vl"), {"base_model.model.pointer_head.weight": torch.ones(2)}

    def config(**changes):
        return lambda folder: edit_json(folder / "config.json", **changes)

    def adapter(then):
        return lambda folder: (add_adapter(base, folder), then(folder))

    def lose_base(folder):
        (folder / "model.safetensors").unlink()
        edit_json(folder / "adapter_config.json", base_model_name_or_path="/gone/base")

    cases = {
        "1 weights would go unused": lambda folder: edit_weights(folder / "model.safetensors", head.__or__),
        "head.safetensors would go unused": lambda folder: save_file(head, folder / "head.safetensors"),
        "pointer head": config(architectures=["Qwen2_5_VLForConditionalGenerationWithPointer"]),
        "is quantised": config(quantization_config={"quant_method": "awq", "bits": 4}),
        "mixture-of-experts": config(model_type="qwen3_vl_moe"),
        "Microsoft": config(model_type="florence2", vision_config={"model_type": "davit", "dim_embed": [128]}),
        "name it as an experiment": lambda folder: (folder / "phase1_mask_decoder.json").write_text("{}"),
        "The adapter in": adapter(lambda folder: edit_weights(folder / "adapter_model.safetensors", head.__or__)),
        "no adapter_model.safetensors": adapter(lambda folder: (folder / "adapter_model.safetensors").unlink()),
        "only an adapter": adapter(lose_base),
    }
    for number, damage in enumerate(cases.values()):
        damage(shutil.copytree(base, tmp_path / str(number)))
    (shutil.copytree(base, tmp_path / "odd") / "tokenizer.json").write_text("[1]")
    experiments = {words: {"generator": str(tmp_path / str(number))} for number, words in enumerate(cases)}
    faults = doctors_faults(tmp_path, capsys, odd={"generator": "odd"}, **experiments)
    assert faults.keys() == {"odd", *cases}
    for words, settings in experiments.items():
        with pytest.raises(UserError, match=words) as refusal:
            load_generator(settings["generator"], GeneratorExperiment(**settings))
        assert faults[words] == str(refusal.value)


def test_offline_doctor_passes_a_cached_model_and_no_other(tiny_backbone, tmp_path, monkeypatch, capsys):
    def cached(name):
        (refs := tmp_path / f"models--someone--{name}" / "refs").mkdir(parents=True)
        (refs / "main").write_text("a" * 40)
        return refs.parent / "snapshots" / ("a" * 40)

    shutil.copytree(base := tiny_backbone("qwen2_vl"), cached("whole"))
    shutil.copytree(base, cached("hollow"), ignore=shutil.ignore_patterns("*.safetensors"))
    expected = add_adapter(base, adapter := cached("adapter"))
    edit_json(adapter / "adapter_config.json", base_model_name_or_path="someone/whole")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    experiments = {name: {"generator": f"someone/{name}"} for name in ("whole", "hollow", "adapter", "absent")}
    assert doctors_faults(tmp_path, capsys, **experiments).keys() == {"hollow", "absent"}
    torch.testing.assert_close(logits(adapter), expected, atol=1e-3, rtol=0)
