"""Compile every variant of the CUDA sweep, and list those that have a stack frame. It needs no GPU.

Usage: python -m benchmarks.solver.cuda_registers [STATIC_KERNEL ...]
"""

import itertools
import re
import sys

from cuda.bindings import nvrtc
from joblib import Parallel, delayed

from sksig._solver import PROFILE_NAMES, StaticKernelSpec
from sksig._solver.cuda.source import PrefixOutput, SweepVariant, write_sweep_source
from sksig._solver.error_model import MAX_FLOAT32_SCHEME_INDEX
from sksig._solver.scheme import MOMENTS

FLAGS = (False, True)


def list_variants(kernel):
    outputs = [(PrefixOutput.NO_PREFIXES, True), *((output, False) for output in PrefixOutput)]
    precisions = [("float32", False), ("float64", False), ("float64", True)]
    settings = itertools.product(FLAGS, range(len(MOMENTS)), precisions, FLAGS, outputs)
    for accumulate, scheme_index, (dtype, rescale), wide, (
        prefixes,
        adjoint,
    ) in settings:
        if dtype == "float32" and scheme_index > MAX_FLOAT32_SCHEME_INDEX:
            continue
        if prefixes == PrefixOutput.PREFIX_LOGS and not rescale:
            continue
        static = StaticKernelSpec(kernel, accumulate=accumulate)
        yield SweepVariant(static, scheme_index, dtype, wide, rescale, prefixes, adjoint)


def measure_stack_frame(variant, architecture):
    options = [f"-arch={architecture}".encode(), b"--std=c++17", b"--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(write_sweep_source(variant).encode(), b"s.cu", 0, [], [])
    nvrtc.nvrtcCompileProgram(program, len(options), options)
    nvrtc.nvrtcGetProgramLog(program, log := b" " * nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcDestroyProgram(program)
    return int(re.search(rb"(\d+) bytes stack frame", log)[1])


def main(*kernels):
    for kernel in kernels or PROFILE_NAMES:
        jobs = list(itertools.product(list_variants(kernel), ("sm_80", "sm_90")))
        frames = Parallel(-1)(delayed(measure_stack_frame)(*job) for job in jobs)
        print(f"{kernel}: {sum(map(bool, frames))} of {len(jobs)} have a stack frame", flush=True)
        for job, frame in zip(jobs, frames, strict=True):
            if frame:
                print(f"  {frame} bytes: {job}")


if __name__ == "__main__":
    main(*sys.argv[1:])
