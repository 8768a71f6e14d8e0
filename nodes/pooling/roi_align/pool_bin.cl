// One bin of RoiAlign, in OpenCL C.
typedef struct AlignRule Rule;

static float4 pool_bin(MAP map, struct Planes planes, Rule rule, struct Bin bin) {
  const struct BinSamples ys =
      bin_samples(rule, bin.low.y, bin.high.y, bin.at.y, bin.bins.y, bin.pixels.y);
  const struct BinSamples xs =
      bin_samples(rule, bin.low.x, bin.high.x, bin.at.x, bin.bins.x, bin.pixels.x);
  if (ys.count <= 0 || xs.count <= 0) return 0;
  const struct Window rows = samples_near_map(ys), columns = samples_near_map(xs);
  const bool corners = bin.reduce == reduce_weighted_max, sums = bin.reduce == reduce_sum;
  // The samples that are passed over lie outside, and so offer 0 to a maximum.
  const bool all_near = length_of(rows) == ys.count && length_of(columns) == xs.count;
  float4 largest = corners && all_near ? -INFINITY : 0;
  struct LongSum sum = {(float4)0, (float4)0};
  for (int i = rows.low; i < rows.high; ++i) {
    const struct AxisSample y = sample_of(ys, i);
    for (int j = columns.low; j < columns.high; ++j) {
      const float4 value = read_sample(map, planes, y, sample_of(xs, j), corners);
      if (sums) sum = added(sum, value);
      largest = fmax(largest, value);
    }
  }
  return sums ? sum.total / ((float)ys.count * (float)xs.count) : largest;
}
