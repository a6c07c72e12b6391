"""Decodes a line's lattice: finds the best path, and the score of the runner-up text."""

from typing import Dict, Iterator, List, NamedTuple, Tuple

from harness.ocr.lattice import Hypothesis, Lattice


class LatticePath(NamedTuple):
    hypotheses: List[Hypothesis]
    weight: float
    runner_up: float = 0  # the score of the best other text, over this one's


def list_hypotheses(paths: List[LatticePath]) -> List[Hypothesis]:
    return [hypothesis for path in paths for hypothesis in path.hypotheses]


def decode_lattice(lattice: Lattice) -> Iterator[LatticePath]:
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


def _run_viterbi(span: Lattice) -> LatticePath:
    """The Viterbi algorithm, with a beam of the two best texts at each position."""
    beams = {span[0][0]: {"": LatticePath([], 1)}}
    for start, stop, hypothesis in span:
        for text, path in _get_top_two(beams.get(start, {})):
            beam = beams.setdefault(stop, {})
            text += hypothesis.label
            weight = path.weight * hypothesis.weight
            if text not in beam or weight > beam[text].weight:
                beam[text] = LatticePath([*path.hypotheses, hypothesis], weight)
    best, *others = [path for _, path in _get_top_two(beams[max(beams)])]
    return (
        best._replace(runner_up=others[0].weight / best.weight) if others and best.weight else best
    )


def _get_top_two(beam: Dict[str, LatticePath]) -> List[Tuple[str, LatticePath]]:
    return sorted(beam.items(), key=lambda entry: -entry[1].weight)[:2]
