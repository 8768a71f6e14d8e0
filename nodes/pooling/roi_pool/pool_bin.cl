// One bin of RoiPool, in OpenCL C.
typedef int Rule;  // one of `Edges`

static float4 pool_bin(MAP map, struct Planes planes, Rule edges, struct Bin bin) {
  if (bin.reduce == reduce_sum) {
    return read_sample(
        map, planes, bilinear_point(bin.low.y, bin.high.y, bin.at.y, bin.bins.y, bin.pixels.y),
        bilinear_point(bin.low.x, bin.high.x, bin.at.x, bin.bins.x, bin.pixels.x), false);
  }
  const struct Window rows =
      max_window(bin.scale, edges, bin.low.y, bin.high.y, bin.at.y, bin.bins.y, bin.pixels.y);
  const struct Window columns =
      max_window(bin.scale, edges, bin.low.x, bin.high.x, bin.at.x, bin.bins.x, bin.pixels.x);
  float4 largest = length_of(rows) > 0 && length_of(columns) > 0 ? bin.lowest : 0;
  for (int y = rows.low; y < rows.high; ++y) {
    for (int x = columns.low; x < columns.high; ++x)
      largest = fmax(largest, pixel_at(map, planes, y, x));
  }
  return largest;
}
