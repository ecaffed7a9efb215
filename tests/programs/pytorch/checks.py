"""What the PyTorch scripts share."""

import os
import re
from pathlib import Path

REPLACED = re.compile(
    r"/lib(cuda|cublas|cublasLt|cudnn\w*|cufft|curand|cusolver|cusparse|nccl)\.so"
)


def finish(remark: str = "") -> None:
    """Reports success, unless the process has a library of NVIDIA's in place of ours."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    loaded = {line.split(maxsplit=5)[-1] for line in lines if REPLACED.search(line)}
    theirs = [path for path in loaded if not Path(path).with_name("zluda-jit").exists()]
    assert not theirs, f"these are not zluda's: {theirs}"
    for name in "cudnn", "nccl":
        assert any(name in os.path.basename(path) for path in loaded), f"no {name} in {loaded}"
    print("results agree" + (f": {remark}" if remark else ""))
