"""Wasmtime, measured from inside so that Python's start is left out. Needs `pip install wasmtime==51.0.0`.

Usage: wasmtime_peer.py compile FILE.wasm OUT.cwasm
       wasmtime_peer.py run FILE.cwasm

The last line of output holds the CPU seconds, and the growth of peak memory in MB.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import wasmtime


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


@contextmanager
def measured() -> Iterator[None]:
    memory, cpu = megabytes("VmRSS"), time.process_time()
    yield
    print(time.process_time() - cpu, megabytes("VmHWM") - memory)


def compile_module(engine: wasmtime.Engine, source: str, output: str) -> None:
    binary = Path(source).read_bytes()
    with measured():
        module = wasmtime.Module(engine, binary)
    Path(output).write_bytes(module.serialize())


def run_module(engine: wasmtime.Engine, compiled: str) -> None:
    wasi = wasmtime.WasiConfig()
    wasi.argv = [compiled]
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    store, linker = wasmtime.Store(engine), wasmtime.Linker(engine)
    store.set_wasi(wasi)
    linker.define_wasi()
    module = wasmtime.Module.deserialize_file(engine, compiled)
    with measured():
        start = linker.instantiate(store, module).exports(store)["_start"]
        assert isinstance(start, wasmtime.Func)
        start(store)


def main() -> None:
    config = wasmtime.Config()
    config.strategy = "cranelift"
    config.cranelift_opt_level = "speed"
    config.parallel_compilation = False
    action = compile_module if sys.argv[1] == "compile" else run_module
    action(wasmtime.Engine(config), *sys.argv[2:])


if __name__ == "__main__":
    main()
