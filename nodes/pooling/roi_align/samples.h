// Where RoiAlign's samples lie. It follows nodes/pooling/axis.h, and is in its language.

// A box's corner `v` lands on the map at `(v + before) * scale + after`.
ROIKIT_STRUCT_OF_REALS(AlignRule) {
  Real before, scale, after;
  int at_least_one_pixel, sampling_ratio, divide_first;
};

// The samples of one bin along one axis.
ROIKIT_STRUCT_OF_REALS(BinSamples) {
  Real origin, size;  // of the bin
  int count;          // may be 0 or negative, and then the bin is 0
  int pixels, divide_first;
};

ROIKIT_REAL_GEOMETRY ROIKIT_OF_REALS(BinSamples)
    bin_samples(ROIKIT_OF_REALS(AlignRule) rule, Real low, Real high, int bin, int bins,
                int pixels) {
  ROIKIT_OF_REALS(BinSamples) samples = {0, 0, 0, pixels, rule.divide_first};
  const Real start = (low + rule.before) * rule.scale + rule.after;
  Real length = ((high + rule.before) * rule.scale + rule.after) - start;
  if (rule.at_least_one_pixel != 0 && length < 1) length = 1;
  // Half a pixel before an enormous scale escapes the limit on coordinates.
  if (!(fabs(start) <= 0x1p26F && fabs(length) <= 0x1p26F)) return samples;
  samples.size = divided(length, bins);
  samples.origin = start + (Real)bin * samples.size;
  samples.count = rule.sampling_ratio > 0 ? rule.sampling_ratio : ceiling(samples.size);
  return samples;
}

ROIKIT_REAL_GEOMETRY Real position_of(ROIKIT_OF_REALS(BinSamples) all, int i) {
  const Real middle = (Real)i + 0.5F;
  return all.origin + (all.divide_first != 0 ? middle * divided(all.size, all.count)
                                             : divided(middle * all.size, all.count));
}

ROIKIT_REAL_GEOMETRY ROIKIT_OF_REALS(AxisSample) sample_of(ROIKIT_OF_REALS(BinSamples) all, int i) {
  return axis_sample(position_of(all, i), all.pixels, (Real)-1, (Real)all.pixels);
}

// Positions never fall as i rises, since every rounded operation is monotonic.
ROIKIT_REAL_GEOMETRY int first_sample_past(ROIKIT_OF_REALS(BinSamples) all, Real position) {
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
ROIKIT_REAL_GEOMETRY struct Window samples_near_map(ROIKIT_OF_REALS(BinSamples) all) {
  struct Window near = {0, all.count};
  if (all.count <= 16 || all.size < 0) return near;
  near.low = first_sample_past(all, (Real)-2);
  near.high = first_sample_past(all, (Real)all.pixels);
  return near;
}
