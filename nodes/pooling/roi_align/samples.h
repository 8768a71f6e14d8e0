// Where RoiAlign's samples lie. It follows nodes/pooling/axis.h, and is in its language.

// A box's corner `v` lands on the map at `(v + before) * scale + after`.
struct AlignRule {
  float before, scale, after;
  int at_least_one_pixel, sampling_ratio, divide_first;
};

// The samples of one bin along one axis.
struct BinSamples {
  float origin, size;  // of the bin
  int count;           // may be 0 or negative, and then the bin is 0
  int pixels, divide_first;
};

ROIKIT_GEOMETRY struct BinSamples bin_samples(struct AlignRule rule, float low, float high, int bin,
                                              int bins, int pixels) {
  struct BinSamples samples = {0, 0, 0, pixels, rule.divide_first};
  const float start = (low + rule.before) * rule.scale + rule.after;
  float length = ((high + rule.before) * rule.scale + rule.after) - start;
  if (rule.at_least_one_pixel != 0 && length < 1) length = 1;
  // Half a pixel before an enormous scale escapes the limit on coordinates.
  if (!(fabsf(start) <= 0x1p26F && fabsf(length) <= 0x1p26F)) return samples;
  samples.size = divided(length, bins);
  samples.origin = start + (float)bin * samples.size;
  samples.count = rule.sampling_ratio > 0 ? rule.sampling_ratio : ceiling(samples.size);
  return samples;
}

ROIKIT_GEOMETRY float position_of(struct BinSamples all, int i) {
  const float middle = (float)i + 0.5F;
  return all.origin + (all.divide_first != 0 ? middle * divided(all.size, all.count)
                                             : divided(middle * all.size, all.count));
}

ROIKIT_GEOMETRY struct AxisSample sample_of(struct BinSamples all, int i) {
  return axis_sample(position_of(all, i), all.pixels, -1, (float)all.pixels);
}

// Positions never fall as i rises, since every rounded operation is monotonic.
ROIKIT_GEOMETRY int first_sample_past(struct BinSamples all, float position) {
  int low = 0, high = all.count;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (position_of(all, middle) > position) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// All other samples are off the map. This bounds the work on a huge box.
ROIKIT_GEOMETRY struct Window samples_near_map(struct BinSamples all) {
  struct Window near = {0, all.count};
  if (all.count <= 16 || all.size < 0) return near;
  near.low = first_sample_past(all, -2);
  near.high = first_sample_past(all, (float)all.pixels);
  return near;
}
