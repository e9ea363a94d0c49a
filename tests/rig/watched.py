"""Watched training loops, each a test. They run in PyTorch's interpreter: watched.py DEVICE [CASE...]

One process serves all, since loading PyTorch costs more than they do. It prints each one's traceback, or null.
"""

import copy
import gc
import json
import logging
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
import weakref
from pathlib import Path
from unittest import mock

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from ampnode.watcher import device, samples, spool, watch

DEVICE = sys.argv[1]
HAS_FUSED = DEVICE == "cuda" or torch.__version__ >= "2.4"
HAS_SCALER = DEVICE == "cuda" or torch.__version__ >= "2.3"
FUSED = [False, *[True] * HAS_FUSED]


class Loop:
    def __init__(self, scaled=False, fused=False, clip=False, passes=1, wrap=lambda model: model):
        torch.manual_seed(0)
        self.layers = nn.Sequential(*[nn.Linear(8, 8) for _ in range(4)]).to(DEVICE)
        self.model = wrap(self.layers)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 0.01, **({"fused": True} if fused else {}))
        self.scaler = None
        if HAS_SCALER:
            kind = torch.amp.GradScaler if torch.__version__ >= "2.3" else torch.cuda.amp.GradScaler
            self.scaler = kind(*[DEVICE] * (torch.__version__ >= "2.3"), init_scale=1024.0, enabled=scaled)
        self.clip, self.passes, self.spoil, self.norm = clip, passes, None, None
        self.layers[2].register_forward_hook(self._spoil_backward)

    def _spoil_backward(self, _layer, _inputs, output):
        if self.spoil is not None:
            output.register_hook(lambda gradient: gradient * self.spoil)

    def watched(self, **how):
        watch(self.model, self.optimizer, self.scaler, **how)
        return self

    def run(self, steps=1, spoil=None):
        self.spoil = spoil
        for _ in range(steps):
            self.optimizer.zero_grad()
            for _ in range(self.passes):
                loss = self.model(torch.randn(4, 8, device=DEVICE)).square().sum()
                (self.scaler.scale(loss) if self.scaler else loss).backward()
            if self.clip:
                if self.scaler:
                    self.scaler.unscale_(self.optimizer)
                self.norm = nn.utils.clip_grad_norm_(self.model.parameters(), 0.01)
            if self.scaler:
                self.scaler.step(self.optimizer)
                self.scaler.update()
            else:
                self.optimizer.step()
        return self

    def end(self):
        """The last record. The watcher ends with its optimizer."""
        self.optimizer = None
        if not all(each["ended"] for each in published()):
            gc.collect()
        (record,) = published()
        for file in folder().iterdir():
            file.unlink()
        assert record["ended"], record
        return record


def folder():
    return Path(os.environ["AMPNODE_WATCH_DIR"])


def published():
    return [json.loads(file.read_text()) for file in folder().glob("*.json")] or [{"ended": None}]


def holds(record, **expected):
    assert {key: record[key] for key in expected} == expected, record


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kinds_of_loop():
    for scaled in [False, *[True] * HAS_SCALER]:
        for fused in FUSED:
            yield {"scaled": scaled, "fused": fused}


def case_a_healthy_loop_gives_its_unscaled_norm_before_clipping():
    for kind in kinds_of_loop():
        loop = Loop(**kind, clip=True, passes=3).watched(name="run", every=1).run(5)
        record = loop.end()
        assert float(loop.norm) > 1 and math.isclose(record["gradient_norm"], float(loop.norm), rel_tol=1e-5)
        holds(record, job="run", rank=0, pid=os.getpid(), steps=5, skipped_steps=0, error=None, tensors=8)
        holds(record, nonfinite_gradients=0, nonfinite_weights=0, loss_scale=1024 if kind["scaled"] else None)
        assert (record["gpu_uuid"] or "").startswith("GPU-") == (DEVICE == "cuda")


def case_weights_and_random_numbers_are_the_same_to_the_bit():
    def outcome(loop):
        loop.run(3).run(spoil=math.inf if kind["scaled"] else None).run(3)
        return [*loop.model.state_dict().values(), torch.rand(1, device=DEVICE)]

    for kind in kinds_of_loop():
        for clip in (False, True):
            plain = outcome(Loop(**kind, clip=clip, passes=2))
            loop = Loop(**kind, clip=clip, passes=2).watched(every=1)
            assert all(map(torch.equal, plain, outcome(loop)))
            holds(loop.end(), steps=7, error=None)


def case_the_layer_is_where_backward_first_met_it_though_clipping_spreads_it():
    for kind in kinds_of_loop():
        record = Loop(**kind, clip=True).watched(every=1).run(2).run(2, spoil=math.nan).end()
        holds(record, first_gradient_layer="2", first_gradient_step=3, gradient_norm=None, nonfinite_gradient_steps=2)
        holds(record, skipped_steps=2 * kind["scaled"], nonfinite_weights=0 if kind["scaled"] else 8)


def case_an_overflow_between_samples_is_counted():
    for fused in FUSED * HAS_SCALER:
        record = Loop(True, fused).watched(every=1000).run(3).run(spoil=math.inf).run(3).end()
        holds(record, steps=7, skipped_steps=1, loss_scale=512, first_gradient_layer=None if fused else "2")


def case_gradients_spoiled_by_clipping_blame_no_layer():
    if HAS_SCALER:
        record = Loop(True, clip=True).watched(every=1000).run(3).run(spoil=math.nan).end()
        holds(record, skipped_steps=1, first_gradient_layer=None)


def case_the_first_bad_weight_keeps_its_name_when_all_follow():
    loop = Loop().watched(every=1).run(2)
    loop.layers[1].weight.data[3, 3] = math.nan
    holds(loop.run(3).end(), first_weight_layer="1", first_weight_step=3, nonfinite_weights=8)


def case_weights_spoiled_by_the_last_backward_pass_name_its_origin():
    holds(Loop().watched(every=1000).run(2).run(spoil=math.nan).end(), first_weight_layer="2", nonfinite_weights=6)


def case_huge_numbers_are_finite():
    loop = Loop().watched(every=1).run(spoil=1e25)
    loop.layers[0].weight.data.fill_(3e38)
    holds(loop.end(), nonfinite_gradients=0, nonfinite_weights=0)


def case_sparse_missing_frozen_empty_and_lazy_parameters():
    model = nn.ModuleDict(
        {"words": nn.Embedding(9, 4, sparse=True), "unused": nn.Linear(2, 2), "lazy": nn.LazyLinear(2)}
    )
    model.empty, model.codes = nn.Parameter(torch.ones(0)), nn.Parameter(torch.ones(2, dtype=torch.int8), False)
    model.half_frozen = nn.Parameter(torch.ones(2, dtype=torch.float16), False)
    loop = Loop()
    loop.optimizer = torch.optim.SGD(model.to(DEVICE).parameters(), 0.1)
    watch(model, loop.optimizer, every=1)
    model["words"](torch.tensor([1, 1, 2], device=DEVICE)).sum().backward()
    loop.optimizer.step()
    record = loop.end()
    holds(record, error=None, nonfinite_gradients=0, nonfinite_weights=0, tensors=4)
    assert math.isclose(record["gradient_norm"], math.sqrt(4 * 2**2 + 4), rel_tol=1e-6)


def case_schedulers_copies_and_pickles_know_nothing_of_it():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        loop = Loop(HAS_SCALER)
        before = torch.optim.lr_scheduler.StepLR(loop.optimizer, 1, 0.5)
        loop.watched(every=1)
        after = torch.optim.lr_scheduler.StepLR(loop.optimizer, 1, 0.5)
        loop.run(), before.step(), after.step()
        parts = [loop.layers[0], loop.optimizer, loop.scaler]
        assert b"ampnode" not in pickle.dumps(parts)
        copy.deepcopy(parts)[1].step()
    del before, after, parts
    assert loop.optimizer.param_groups[0]["lr"] == 0.0025
    holds(loop.run().end(), steps=2, error=None)


def case_it_keeps_no_model_in_memory():
    loop = Loop(HAS_SCALER).watched(every=1).run(2)
    weight = weakref.ref(loop.layers[0].weight)
    loop.end()
    del loop
    gc.collect()
    assert weight() is None


def case_its_own_errors_are_published_and_stop_nothing():
    with mock.patch("torch.linalg.vector_norm", side_effect=MemoryError) as failing:
        record = Loop(HAS_SCALER).watched(every=1).run(30).end()
    holds(record, error="MemoryError: ", nonfinite_weights=None)
    assert failing.call_count <= 11
    loop = Loop().watched(every=1)
    with mock.patch("torch.linalg.vector_norm", side_effect=MemoryError):
        loop.run()
    holds(loop.run().end(), error=None, steps=2, nonfinite_gradients=0)


def case_wrong_arguments_give_one_line():
    loop = Loop()
    with mock.patch.object(logging.getLogger("ampnode.watcher"), "warning") as said:
        watch(loop.optimizer, loop.model)
        watch(loop.model, loop.optimizer, "scaler")
        loop.watched(every=0).watched().watched()
    words = ["not AdamW and Sequential", "GradScaler", "above 0", "already"]
    assert [word in str(call.args[1]) for word, call in zip(words, said.call_args_list)] == [True] * 4
    holds(loop.run().end(), steps=1)


def case_a_missing_or_full_folder_is_tried_again():
    folder().rmdir()
    with mock.patch.object(logging.getLogger("ampnode.watcher"), "warning") as said:
        loop = Loop().watched().run(2)
        soon(lambda: said.called)
        with mock.patch("os.replace", side_effect=OSError(28, "No space left on device")) as full:
            folder().mkdir()
            soon(lambda: full.call_count > 2)
        soon(lambda: published()[0].get("steps") == 2)
    assert said.call_count == 1
    first = published()[0]
    soon(lambda: published()[0]["updated"] > first["updated"])
    holds(published()[0], stepped=first["stepped"], ended=None)
    loop.optimizer = None
    gc.collect()
    assert [oct(file.stat().st_mode) for file in folder().iterdir()] == ["0o100644"]


def case_a_forked_child_neither_ends_it_nor_writes():
    loop = Loop().watched().run()
    if not (child := os.fork()):
        loop.optimizer = None
        gc.collect()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    holds(published()[0], ended=None)
    holds(loop.run().end(), steps=2, pid=os.getpid())


class HostReads(TorchFunctionMode):
    """Counts the calls that would make the host wait for a GPU."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        reads = ("item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__")
        self.count += function.__name__ in reads
        return function(*args, **(kwargs or {}))


def case_the_host_reads_only_what_has_arrived():
    def reads(loop):
        with HostReads() as counted:
            loop.run(10).run(spoil=math.inf).run(9)
        return counted.count

    for kind in kinds_of_loop():
        plain = reads(Loop(**kind))
        rare = Loop(**kind).watched(every=1000).run().run()
        assert reads(rare) - reads(Loop(**kind).run().run()) <= 16  # the one sample of a skipped step
        rare.end()
        event = mock.Mock(**{"query.return_value": False, "elapsed_time.return_value": 1.0})
        with mock.patch.object(device, "mark", return_value=event):
            loop = Loop(**kind).watched(every=1)
            assert reads(loop) == plain
            event.query.return_value = True
            with HostReads() as counted:
                loop.run()
            assert counted.count >= 21
            holds(loop.end(), steps=21, first_gradient_step=11, error=None)


def case_by_default_few_steps_are_sampled():
    now = [0.0]
    with mock.patch("time.monotonic", lambda: now[0]), mock.patch.object(samples, "SHARE_OF_TIME", math.inf):
        loop, sampled = Loop().watched(), []
        for step in range(1, 130):
            sampled += [step] * bool(loop.layers[0].weight._backward_hooks)
            now[0] += 0.01
            loop.run()
    assert sampled == [1, 32, 64, 96, 128], sampled
    loop.end()


def long_case_compiled_models_and_optimizers():
    compiled = []

    def backend(graph, _inputs):
        compiled.append(graph)
        return graph

    loop = Loop(wrap=lambda model: torch.compile(model, backend=backend))
    loop.layers[2]._forward_hooks.clear()
    loop.watched(every=2).run(5)
    assert len(compiled) == 1
    torch.compile(loop.optimizer.step, backend="eager")()
    torch._dynamo.reset()
    soon(lambda: published()[0].get("steps") == 6)
    holds(published()[0], error=None, nonfinite_gradients=0)


def long_case_two_ranks_of_which_one_is_watched_and_crashes():
    """A collective call of the watcher's would hang, since the other rank makes none."""
    store = Path(tempfile.mkdtemp(dir=folder().parent)) / "store"
    ranks = [
        subprocess.Popen([sys.executable, __file__, DEVICE, "--rank", str(rank), str(store)], stdout=subprocess.PIPE)
        for rank in (0, 1)
    ]
    norms = [float(rank.communicate(timeout=300)[0]) for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 1]
    (record,) = published()
    holds(record, rank=1, steps=5, skipped_steps=1, first_gradient_layer="2", first_gradient_step=3, error=None)
    assert record["ended"] and math.isclose(record["gradient_norm"], norms[0], rel_tol=1e-5), (record, norms)


def one_rank(rank, store):
    torch.distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    loop = Loop(True, clip=True, wrap=nn.parallel.DistributedDataParallel)
    torch.manual_seed(rank)
    if rank == 1:
        loop.watched(every=1)
    print(float(loop.run(2).run(spoil=None if rank else math.inf).run(2).norm), flush=True)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    assert rank == 0, "the crash"


def cuda_case_no_step_waits_for_the_gpu():
    for scaled in (False, True):
        loop = Loop(scaled, fused=True).watched(every=1).run(2)
        torch.cuda.set_sync_debug_mode("error")
        try:
            loop.run(5).run(spoil=math.inf).run(5)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        holds(loop.end(), steps=13, error=None, first_gradient_layer="2")


def main(names):
    spool.HEARTBEAT_SECONDS, outcomes = 0.02, {}
    Loop().run()
    gc.freeze()
    os.umask(0o077)
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["AMPNODE_WATCH_DIR"] = f"{scratch}/spool"
            folder().mkdir()
            try:
                outcomes[name] = globals()[name]()
            except Exception:
                outcomes[name] = traceback.format_exc()
            gc.collect()
    print(json.dumps(outcomes))


if __name__ == "__main__":
    one_rank(int(sys.argv[3]), sys.argv[4]) if sys.argv[2] == "--rank" else main(sys.argv[2:])
