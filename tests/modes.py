"""`--compare-modes`: each call of a compiled kernel must do the same in reference mode."""

import contextlib
import io
import warnings

from ascend_lang import emulator
from ascend_lang.emulator.arguments import tensors_in
from ascend_lang.runtime.kernel import internals

MODES = "fast", "reference"
OPTIONS = "mode", "ignore", "stop_at", "step_limit"
MOST_BYTES = 1 << 20  # reference mode takes seconds for each MiB


def outcome(kernel, args, named, mode, ignore, profiles=True):
    """The instruction counts and every array's bits, or the fault. `args` stay as they are."""
    signature, program = internals(kernel)
    launch = signature.bind(args, named)
    arrays = [each.array for each in tensors_in(launch.args) if each.array.flags.writeable]
    before = [array.copy() for array in arrays]
    options = {"blocks": launch.blocks, "outputs": launch.outputs, "target": kernel.target}
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            run = program.profile if profiles else program.launch
            profile = run(kernel.name, *launch.args, mode=mode, ignore=ignore, **options)
        return (
            profile and profile.instructions,
            printed.getvalue(),
            [array.tobytes() for array in arrays],
        )
    except emulator.Fault as fault:
        tiles = {name: str(tile.tolist()) for name, tile in fault.tiles.items()}
        return fault.code if fault.code == "step-limit" else (str(fault), tiles)
    finally:
        for array, old in zip(arrays, before, strict=True):
            array[...] = old


def comparing(call):
    def both_ways(kernel, /, *args, **keywords):
        named = {key: value for key, value in keywords.items() if key not in OPTIONS}
        given = {key: keywords[key] for key in keywords.keys() - named.keys()}
        ignore = internals(kernel)[0].options(named, **given).get("ignore", ())
        if sum(getattr(arg, "nbytes", 0) for arg in (*args, *named.values())) <= MOST_BYTES:
            fast, reference = (outcome(kernel, args, named, way, ignore) for way in MODES)
            assert fast == reference, kernel.source
            # Ragged copies and loops run in another way when nothing is counted.
            uncounted = outcome(kernel, args, named, "fast", ignore, profiles=False)
            assert uncounted in (reference, (None, *reference[1:])), kernel.source
        return call(kernel, *args, **keywords)

    return both_ways
