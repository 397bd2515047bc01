"""How two grey images that lie on each other agree, spot by spot."""

import functools

import numpy as np

from tfds_catsdogs.imaging import opencv

# Variances of the detail, in squared levels.
_NOISE = 24.0
_TEXTURED = 12.0
# Correlations of the detail around a spot.
_ALIKE = 0.7
_EXACT = 0.95
# Shares of the area.
_LEAST_EVIDENCE = 0.2
_LEAST_EXACT = 0.3
_SURE_EXACT = 0.8
_LEAST_EXACT_OF_A_SCENE = 0.5
_SPECK = 0.004
_MARK = 0.025
_LEAST_AGREEMENT = 0.94
_FULL_AGREEMENT = 0.99
_CLOSE = 0.6
_LEAST_CORRELATION = 0.92
_SURE_CORRELATION = 0.98
_CLIPPED = 235
_SAME_EXPOSURE = 0.08
# What no tone curve explains, as a share of the spread of levels.
_MOST_TONE_ERROR = 0.24
_CONTRADICTING_TONE_ERROR = 0.18
_LEAST_CAPTION_WIDTH = 0.22
_CAPTION_ASPECTS = {"high or low": 3.2, "middle": 4.2}
_OUTER = 0.3
_DEEPEST_FILL = 0.5
_BLUR = 3


def exposure_gap(first: np.ndarray, second: np.ndarray) -> float:
    """The logarithm of the ratio of their brightness, beyond what saving a file may change."""
    return max(0, abs(np.log((first.mean() + 1) / (second.mean() + 1))) - _SAME_EXPOSURE)


def tone_curve(given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The cubic of `given / 255 - 0.5` that comes nearest to `wanted`."""
    powers = np.vander(given.astype(float) / 255 - 0.5, 4)
    gram = np.einsum("ni,nj->ij", powers, powers)  # A matrix product would wake BLAS's threads.
    return np.linalg.solve(gram + 1e-9 * np.eye(4), np.einsum("ni,n->i", powers, wanted))


class PixelMatch:
    def __init__(self, first: np.ndarray, second: np.ndarray, within: np.ndarray) -> None:
        cv2, self._pictures, self._within = opencv.load(), (first, second), within
        one, other = (
            (cv2.GaussianBlur(p, (5, 5), 0.8) - cv2.blur(p, (7, 7))) * within
            for p in (first, second)
        )
        products = (one * one, other * other, one * other)
        self._first, self._second, self._shared = (cv2.blur(part, (5, 5)) for part in products)
        self._textured = np.maximum(self._first, self._second) > _TEXTURED
        correlation = self._shared / np.sqrt(np.abs(self._first * self._second) + 1e-6)
        self._alike, self._exact = (self._textured & (correlation > c) for c in (_ALIKE, _EXACT))

    def is_close(self) -> bool:
        return bool(self._alike.sum() > _CLOSE * self._textured.sum())

    def is_one_scene(self) -> bool:
        """Whatever has changed in it."""
        return bool(self._exact.mean() >= _LEAST_EXACT_OF_A_SCENE)

    def is_proof(self, *, allows_marks: bool, allows_fill: bool, is_retinted: bool) -> bool:
        """Only captions may differ, but for what is allowed.

        Marks are logos near the top or bottom. Fill is what rotating brings in along the rim.
        """
        if not self.is_close():
            return False
        rest = self._within & ~self._captions()
        if allows_fill:
            rest &= ~self._fill()
        for x, y, width, height, area in self._patches(rest):
            if not (allows_marks and area <= _MARK * rest.size and self._is_outer(y, y + height)):
                return False
            rest[y : y + height, x : x + width] = False
        alike, energy = self._alike[rest].sum(), self._first[rest].sum() * self._second[rest].sum()
        if alike < max(
            _LEAST_EVIDENCE * self._within.sum(), _LEAST_AGREEMENT * self._textured[rest].sum()
        ):
            return False
        correlation = self._shared[rest].sum() / np.sqrt(energy)
        if correlation >= _SURE_CORRELATION and self._exact[rest].mean() >= _SURE_EXACT:
            return True  # However it was recoloured.
        is_doubtful = is_retinted and alike < _FULL_AGREEMENT * self._textured[rest].sum()
        most = _MOST_TONE_ERROR / (2 if is_doubtful else 1)
        return bool(correlation >= _LEAST_CORRELATION and self._tone_error(rest) <= most)

    def is_exact_in_part(self) -> bool:
        """As when a subject was cut out, or retouched."""
        return self.is_close() and bool(
            self._exact.mean() >= _LEAST_EXACT
            and self._tone_error(self._exact) <= _MOST_TONE_ERROR / 1.5
        )

    def is_contradicted(self) -> bool:
        """For two of the same frame. Brightening clips single colours, and wipes out highlights."""
        gain = exposure_gap(*self._pictures)
        if self._tone_error(self._within) > _CONTRADICTING_TONE_ERROR + gain:
            return True
        if gain or not self._alike.any():
            return False
        brightest = opencv.load().dilate(np.maximum(*self._pictures), np.ones((7, 7), np.uint8))
        return bool(self._patches(~self._captions() & (brightest < _CLIPPED)))

    def _patches(self, where: np.ndarray) -> list[list[int]]:
        """Rows of x, y, width, height and area of what differs, but for specks and the rim."""
        inner = np.zeros(where.shape, np.uint8)
        inner[_BLUR:-_BLUR, _BLUR:-_BLUR] = 1
        found = opencv.load().connectedComponentsWithStats(inner & self._differs & where)[2]
        return [patch for patch in found[1:].tolist() if patch[-1] > _SPECK * where.size]

    def _fill(self) -> np.ndarray:
        cv2 = opencv.load()
        depth = cv2.distanceTransform(np.pad(self._within, 1).view(np.uint8), cv2.DIST_L2, 3)
        depth = depth[1:-1, 1:-1]
        unlike = (self._differs | (self._textured & ~self._alike)) & self._within
        patches = cv2.connectedComponents(unlike.view(np.uint8))[1]
        at_rim = np.isin(patches, patches[unlike & (depth <= 2 * _BLUR)])
        return at_rim & (depth < _DEEPEST_FILL * depth.max())

    @functools.cached_property
    def _differs(self) -> np.ndarray:
        """Once the contrast is evened out."""
        alike = self._alike
        gain = np.sqrt(np.median(self._first[alike] / np.maximum(self._second[alike], 1e-3)))
        energy = self._first + gain**2 * self._second
        return 2 * gain * self._shared + _NOISE < (energy + _NOISE) / 2

    def _is_outer(self, top: int, bottom: int) -> bool:
        return bottom < _OUTER * len(self._alike) or top > (1 - _OUTER) * len(self._alike)

    def _captions(self) -> np.ndarray:
        """Marks the bands of rows that differ as a line of text, or a bar, would."""
        height, width = self._differs.shape
        marked, is_touched = np.zeros((height, width), bool), self._differs.mean(axis=1) > 0.05
        edges = np.flatnonzero(np.diff(is_touched, prepend=False, append=False))
        for top, bottom in edges.reshape(-1, 2).tolist():
            covered = self._differs[top:bottom].any(axis=0).sum()
            aspect = _CAPTION_ASPECTS["high or low" if self._is_outer(top, bottom) else "middle"]
            is_wide = covered >= max(_LEAST_CAPTION_WIDTH * width, aspect * (bottom - top - _BLUR))
            if is_wide and bottom - top < _OUTER * height:
                marked[max(0, top - _BLUR) : bottom + _BLUR] = True
        return marked

    def _tone_error(self, where: np.ndarray) -> float:
        """Either way round, since brightening clips. Manufactured things share all but this."""
        cv2 = opencv.load()
        levels = [cv2.blur(p, (3, 3))[where][::4] for p in self._pictures]
        errors = []
        for given, wanted in (levels, levels[::-1]):
            toned = np.polyval(tone_curve(given, wanted), given / 255 - 0.5)
            misses, tenth = np.abs(toned - wanted), len(wanted) * 9 // 10
            errors.append(np.partition(misses, tenth)[tenth] / (wanted.std() + 1))
        return float(min(errors))
