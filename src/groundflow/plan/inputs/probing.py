"""For rules/probe.smk."""

from groundflow.config.probing import ProberSettings
from groundflow.config.root import Config
from groundflow.plan.arguments import Call, Model, Output, Settings
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import data, paths, training


def audited_benchmarks(config: Config) -> list[str]:
    if not config.prober:
        return []
    return [config.prober.audit_on] if config.prober.audit_on else list(config.benchmarks)


def judged_pairs(config: Config) -> list[tuple[str, str]]:
    experiments = config.experiments if config.prober else {}
    return [(name, benchmark) for name, each in experiments.items() for benchmark in config.benchmarks_of(each)]


def screened_sources(config: Config) -> list[str]:
    filtering = [each for each in training.trained(config).values() if each.min_label_score is not None]
    asked = config.prober.screen_labels if config.prober else []
    return sorted({*asked, *(source for each in filtering for source in config.sources_of(each))})


def prober(w: Wildcards) -> ProberSettings:
    assert w.config.prober
    return w.config.prober


def model(w: Wildcards) -> Model:
    return paths.model(w.config, prober(w))


def settings(w: Wildcards) -> Settings:
    return Settings(prober(w), model(w))


def audit_settings(w: Wildcards) -> Settings:
    return Settings(prober(w), model(w), without=("clicks",))


def scoring_settings(w: Wildcards) -> Settings:
    return Settings(prober(w), model(w), without=("audit_examples", "clicks", "seed"))


def audit(w: Wildcards) -> Output:
    return Output(f"audit_prober/{prober(w).audit_on or w.benchmark}", "audit.json")


def trusted_judge(w: Wildcards) -> Call:
    return Call("probing.judge:trusted_judge", settings=scoring_settings(w), model=model(w), audit=audit(w))


def source(w: Wildcards) -> Call:
    return data.verified_source(w.config, w.source)


def screened_shards(w: Wildcards) -> list[Output]:
    return [Output(f"screen_labels/{w.source}/{shard}") for shard in range(prober(w).shards)]
