"""The entry point of the Python runner's component. It runs once, while the component is built."""

import sys

import wit_world  # type: ignore[import-not-found]  # componentize-py generates it

from palisade_runner.wasi import library, loopback, posix, stand_ins, threads, time_zones

library.embed()
stand_ins.install()
posix.patch()
threads.install()
loopback.install()
time_zones.embed()

from palisade_runner.wasi import assertions, script, suite  # noqa: E402  (pytest needs the above)

assertions.install()
library.settle()


class WitWorld(wit_world.WitWorld):  # type: ignore[misc]
    def run(self) -> int:
        posix.start()
        library.release_names()
        mode, *arguments = sys.argv[1:]
        try:
            return {"script": script.main, "suite": suite.main}[mode](arguments) & 0xFF
        finally:
            for stream in (sys.__stdout__, sys.__stderr__):
                if stream is not None and not stream.closed:
                    stream.flush()
