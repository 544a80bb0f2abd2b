"""Generates text with an ONNX decoder, and gives the cache-free pass."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from fwbench.worker import Array, BadInput, TextGenerator, Unsupported

from .configuration import Configuration
from .decoder import Decoder
from .runner import SessionRunner


class _DecoderRunner(SessionRunner):
    """Holds a decoder's session."""

    _execution: Decoder

    def _execution_of(self, session: Any, configuration: Configuration) -> Decoder:
        return Decoder(session, configuration)

    def _run_once(self) -> None:
        """The usual search for a failure's cause would run the file without its cache."""
        self._execution.step()

    def _forced_logits(self, tokens: Array) -> Array:
        """The scores of each cached step, when it is fed these tokens in place of its own."""
        steps: list[Array] = []

        def given(logits: Array) -> Array:
            if tokens.max() >= logits.shape[-1]:
                raise BadInput("its vocabulary is not base's, so the two cannot be fed one text.")
            steps.append(logits.astype(np.float32))
            return tokens[:, len(steps) - 1]

        self._execution.decode(tokens.shape[1], given)
        return np.stack(steps, axis=1)


class SessionGenerator(TextGenerator, _DecoderRunner):
    """Decodes greedily in a loop of its own, since ONNX Runtime has none."""

    def generate(self, on_token: Callable[[], None]) -> None:
        self._tokens: list[Array] = []

        def likeliest(logits: Array) -> Array:
            self._tokens.append(logits.argmax(axis=-1))
            on_token()
            return self._tokens[-1]

        self._execution.decode(self.new_tokens, likeliest)

    def tokens(self) -> Array:
        return np.stack(self._tokens, axis=1)

    def cached_logits(self, tokens: Array) -> Array:
        return self._forced_logits(tokens)

    def new_caller(self) -> SessionRunner:
        """Each token's inputs are queued on any of the session's streams, and may come too late."""
        if self._on_gpu:
            raise Unsupported("on a GPU, an ONNX decoder serves one caller at a time.")
        return _DecoderRunner.new_caller(self)

    def start_profile(self) -> None:
        raise Unsupported("ONNX Runtime's profiler cannot hold all the runs of a generation.")


class CacheFreeRunner(_DecoderRunner):
    """Scores a prompt and its `continuation` in one run, from an empty cache."""

    def step(self) -> None:
        inputs, rows = self._execution.inputs, []
        # Row by row and without the padding, so that it shares no handling of masks either.
        for prompt, real, continuation in zip(
            inputs["input_ids"], inputs["attention_mask"], inputs["continuation"]
        ):
            ids = np.concatenate([prompt[real > 0], continuation[:-1]])[None]
            logits = self._execution.scores_of(ids, np.ones_like(ids))
            if logits.shape[1] != ids.shape[1]:
                raise Unsupported("the file gives the logits of its last position only.")
            rows.append(logits[0, -len(continuation) :].astype(np.float32))
        self._scores = {"logits": np.stack(rows)}
        if "cached_continuation" in inputs:
            self._scores["cached_logits"] = self._forced_logits(inputs["cached_continuation"])

    def outputs(self) -> dict[str, Array]:
        return self._scores
