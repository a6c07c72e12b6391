"""Decodes a line's lattice: finds the best path, and the score of the runner-up text."""

from typing import Dict, Iterator, List, NamedTuple, Tuple

from harness.ocr.lattice import Hypothesis, Lattice


class Path(NamedTuple):
    hypotheses: List[Hypothesis]
    weight: float
    runner_up: float  # the score of the best other text, over this one's


def decode_lattice(lattice: Lattice) -> Iterator[Path]:
    """The best path through each span of the line that no hypothesis crosses, from the left."""
    span: Lattice = []
    span_end = 0.0
    for edge in sorted(lattice, key=lambda edge: edge[:2]):
        if span and edge[0] >= span_end:
            yield _run_viterbi(span)
            span = []
        span.append(edge)
        span_end = max(span_end, edge[1])
    yield _run_viterbi(span)


def _run_viterbi(span: Lattice) -> Path:
    """The Viterbi algorithm, with a beam of the two best texts at each position."""
    beams: Dict[float, Dict[str, Tuple[float, List[Hypothesis]]]] = {span[0][0]: {"": (1.0, [])}}
    for start, stop, hypothesis in span:
        if start not in beams:
            continue
        beam = beams.setdefault(stop, {})
        for text, (weight, path) in _get_top_two(beams[start]):
            if weight * hypothesis.weight > beam.get(text + hypothesis.label, (-1,))[0]:
                beam[text + hypothesis.label] = weight * hypothesis.weight, [*path, hypothesis]
    (_, (weight, path)), *others = _get_top_two(beams[max(beams)])
    return Path(path, weight, others[0][1][0] / weight if others and weight else 0)


def _get_top_two(
    beams: Dict[str, Tuple[float, List[Hypothesis]]],
) -> List[Tuple[str, Tuple[float, List[Hypothesis]]]]:
    return sorted(beams.items(), key=lambda entry: -entry[1][0])[:2]
