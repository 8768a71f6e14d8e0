// Geometry along one axis, in the common ground of C++, CUDA and OpenCL C. The file that includes
// it defines ROIKIT_GEOMETRY, and `divided`, a correctly rounded division by a positive count.

// Rounding to an integer, without the library calls that baseline x86-64 would make. Only for
// values well within an int's range.
ROIKIT_GEOMETRY int floored(float v) {
  const int whole = (int)v;
  return whole - (int)((float)whole > v);
}

ROIKIT_GEOMETRY int ceiling(float v) { return -floored(-v); }

// Rounds `v + error`, where the error is under a unit in v's last place. Halves go away from zero.
ROIKIT_GEOMETRY int rounded(float v, float error) {
  const int whole = (int)v;
  const float rest = v - (float)whole;
  const bool up = v >= 0 ? rest - 0.5F >= -error : rest - 0.5F > -error;
  const bool down = v <= 0 ? rest + 0.5F <= -error : rest + 0.5F < -error;
  return whole + (int)up - (int)down;
}

// Past 2^24 a float no longer counts pixels. It is false for NaN too.
ROIKIT_GEOMETRY bool within_limit(float coordinate, float scale) {
  return fabsf(coordinate * scale) <= 0x1p24F;
}

// `fraction` of a bilinear read comes from pixel `high`, and the rest from `low`.
struct AxisSample {
  int low, high;
  float fraction;
  bool inside;
};

// The read at `t`, which is outside unless it is in [least, most].
ROIKIT_GEOMETRY struct AxisSample axis_sample(float t, int pixels, float least, float most) {
  struct AxisSample sample = {0, 0, 0, t >= least && t <= most};
  if (!sample.inside) return sample;
  if (t < 0) t = 0;
  sample.low = (int)t;
  if (sample.low >= pixels - 1) {
    sample.low = sample.high = pixels - 1;
  } else {
    sample.high = sample.low + 1;
    sample.fraction = t - (float)sample.low;
  }
  return sample;
}

// A read of which nothing lies off the map.
ROIKIT_GEOMETRY struct AxisSample strict_sample(float t, int pixels) {
  return axis_sample(t, pixels, 0, (float)(pixels - 1));
}

// Point `p` of `points` from `a` to `b`, which are fractions of the map. A lone one is the middle.
ROIKIT_GEOMETRY float spread(float a, float b, int p, int points, int pixels) {
  const float last = (float)(pixels - 1);
  if (points == 1) return (0.5F * (a + b)) * last;
  return (float)p * divided((b - a) * last, points - 1) + a * last;
}

// The pixels or samples [low, high) of one axis. It may be empty.
struct Window {
  int low, high;
};

ROIKIT_GEOMETRY int length_of(struct Window window) {
  return window.high > window.low ? window.high - window.low : 0;
}

ROIKIT_GEOMETRY struct Window clamped_window(int low, int high, int most) {
  const struct Window window = {low < 0      ? 0
                                : low > most ? most
                                             : low,
                                high < 0      ? 0
                                : high > most ? most
                                              : high};
  return window;
}

// Bin `p` of `bins` over `length` pixels from `start`, in f32, clamped to [0, most]. The last can
// reach one pixel too far, as it does in the engines.
ROIKIT_GEOMETRY struct Window float_edges(int start, int length, int p, int bins, int most) {
  const float size = divided((float)length, bins);
  return clamped_window(start + floored((float)p * size), start + ceiling((float)(p + 1) * size),
                        most);
}
