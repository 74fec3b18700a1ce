import os

import torch

from groundflow.backbones.packing.prefetch import Prefetcher


def test_workers_share_the_loader_and_need_no_copy_of_it():
    # A lambda cannot be pickled, so only a fork can call it.
    loaded = list(Prefetcher(lambda key: (key, os.getpid()), range(4), torch.device("cpu"), workers=2))
    assert [key for key, _ in loaded] == [0, 1, 2, 3]
    assert os.getpid() not in {process for _, process in loaded}
