// Which pixels RoiPool's bins cover. It follows nodes/pooling/axis.h, and is in its
// language.

// How a bin's edges are worked out, for the methods max, max_exact and max_summed.
enum Edges { edges_in_reals, edges_exact, edges_summed };

ROIKIT_REAL_GEOMETRY int corner_pixel(Real v, Real scale, bool exact) {
  const Real product = v * scale;
  return rounded(product, exact ? fma(v, scale, -product) : 0);
}

ROIKIT_REAL_GEOMETRY struct Window max_window(Real scale, int edges, Real low, Real high, int p,
                                              int bins, int pixels) {
  const bool exact = edges == edges_exact;
  const int start = corner_pixel(low, scale, exact), end = corner_pixel(high, scale, exact);
  const int length = end > start ? end - start + 1 : 1;
  if (!exact) {
    struct Window window = real_edges(start, (Real)length, p, bins, pixels);
    if (edges == edges_summed)
      window.low = clamped((int)((Real)start + (Real)p * divided((Real)length, bins)), pixels);
    return window;
  }
  // Split so that no product leaves 32 bits.
  const int whole = length / bins, rest = length % bins;
  return clamped_window(start + p * whole + p * rest / bins,
                        start + (p + 1) * whole + ((p + 1) * rest + bins - 1) / bins, pixels);
}

ROIKIT_REAL_GEOMETRY ROIKIT_OF_REALS(AxisSample)
    bilinear_point(Real low, Real high, int p, int bins, int pixels) {
  // OpenVINO pins the last point, so that rounding cannot push it off the map.
  const bool last = bins > 1 && p == bins - 1;
  return strict_sample(last ? high * (Real)(pixels - 1) : spread(low, high, p, bins, pixels),
                       pixels);
}
