import pytest
import torch

from ptoc.torch_backend import kernels

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def fresh_torch():
    torch._dynamo.reset()
    torch.manual_seed(0)
    kernels._known.clear()
