// Geometry along one axis, in the common ground of C++, CUDA and OpenCL C. Its arithmetic is in
// `Real`, which is a template's parameter in C++ and float in OpenCL. The file that includes it
// says so through the ROIKIT_ macros, and defines `divided`, a correctly rounded division by a
// count.

// Rounding to an integer, without the library calls that baseline x86-64 would make. Only for
// values well within an int's range.
ROIKIT_REAL_GEOMETRY int floored(Real v) {
  const int whole = (int)v;
  return whole - (int)((Real)whole > v);
}

ROIKIT_REAL_GEOMETRY int ceiling(Real v) { return -floored(-v); }

// Rounds `v + error`, where the error is under a unit in v's last place. Halves go away from zero.
ROIKIT_REAL_GEOMETRY int rounded(Real v, Real error) {
  const int whole = (int)v;
  const Real rest = v - (Real)whole;
  const bool up = v >= 0 ? rest - 0.5F >= -error : rest - 0.5F > -error;
  const bool down = v <= 0 ? rest + 0.5F <= -error : rest + 0.5F < -error;
  return whole + (int)up - (int)down;
}

// Past 2^24 a float no longer counts pixels. It is false for NaN too.
ROIKIT_REAL_GEOMETRY bool within_limit(Real coordinate, Real scale) {
  return fabs(coordinate * scale) <= 0x1p24F;
}

// `fraction` of a bilinear read comes from pixel `high`, and the rest from `low`.
ROIKIT_STRUCT_OF_REALS(AxisSample) {
  int low, high;
  Real fraction;
  bool inside;
};

// The read at `t`, which is outside unless it is in [least, most].
ROIKIT_REAL_GEOMETRY ROIKIT_OF_REALS(AxisSample)
    axis_sample(Real t, int pixels, Real least, Real most) {
  ROIKIT_OF_REALS(AxisSample) sample = {0, 0, 0, t >= least && t <= most};
  if (!sample.inside) return sample;
  if (t < 0) t = 0;
  sample.low = (int)t;
  if (sample.low >= pixels - 1) {
    sample.low = sample.high = pixels - 1;
  } else {
    sample.high = sample.low + 1;
    sample.fraction = t - (Real)sample.low;
  }
  return sample;
}

// A read of which nothing lies off the map.
ROIKIT_REAL_GEOMETRY ROIKIT_OF_REALS(AxisSample) strict_sample(Real t, int pixels) {
  return axis_sample(t, pixels, (Real)0, (Real)(pixels - 1));
}

// Point `p` of `points` from `a` to `b`, which are fractions of the map. A lone one is the middle.
ROIKIT_REAL_GEOMETRY Real spread(Real a, Real b, int p, int points, int pixels) {
  const Real last = (Real)(pixels - 1);
  if (points == 1) return (0.5F * (a + b)) * last;
  return (Real)p * divided((b - a) * last, points - 1) + a * last;
}

// The pixels or samples [low, high) of one axis. It may be empty.
struct Window {
  int low, high;
};

ROIKIT_GEOMETRY int length_of(struct Window window) {
  const int length = window.high - window.low;
  return length > 0 ? length : 0;
}

ROIKIT_GEOMETRY int clamped(int value, int most) {
  const int at_most = value < most ? value : most;
  return at_most > 0 ? at_most : 0;
}

ROIKIT_GEOMETRY struct Window clamped_window(int low, int high, int most) {
  const struct Window window = {clamped(low, most), clamped(high, most)};
  return window;
}

// Bin `p` of `bins` over `length` pixels from `start`, in `Real`, clamped to [0, most]. The last
// can reach one pixel too far, as it does in the engines.
ROIKIT_REAL_GEOMETRY struct Window real_edges(int start, Real length, int p, int bins, int most) {
  const Real size = divided(length, bins);
  return clamped_window(start + floored((Real)p * size), start + ceiling((Real)(p + 1) * size),
                        most);
}
