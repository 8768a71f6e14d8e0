// Which pixels RoiPool's bins cover. It follows nodes/pooling/axis.h, and is in its
// language.

ROIKIT_GEOMETRY int corner_pixel(float v, float scale, bool exact) {
  const float product = v * scale;
  return rounded(product, exact ? fmaf(v, scale, -product) : 0);
}

ROIKIT_GEOMETRY struct Window max_window(float scale, bool exact, float low, float high, int p,
                                         int bins, int pixels) {
  const int start = corner_pixel(low, scale, exact), end = corner_pixel(high, scale, exact);
  const int length = end > start ? end - start + 1 : 1;
  if (!exact) return float_edges(start, length, p, bins, pixels);
  // Split so that no product leaves 32 bits.
  const int whole = length / bins, rest = length % bins;
  return clamped_window(start + p * whole + p * rest / bins,
                        start + (p + 1) * whole + ((p + 1) * rest + bins - 1) / bins, pixels);
}

ROIKIT_GEOMETRY struct AxisSample bilinear_point(float low, float high, int p, int bins,
                                                 int pixels) {
  // OpenVINO pins the last point, so that rounding cannot push it off the map.
  const bool last = bins > 1 && p == bins - 1;
  return strict_sample(last ? high * (float)(pixels - 1) : spread(low, high, p, bins, pixels),
                       pixels);
}
