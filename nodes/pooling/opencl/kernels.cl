// The kernels of a pooling call. They follow the operator's source.

struct Problem {
  struct Strides in, out;
  long batch, channels, stored_channels, boxes, label;
  int type, rois_type, index_type;  // the index's type is negative if it leads each box
  int bad_index;
  int count_types[2];  // of rois and of batch_indices; negative where there is no count
  int reduce;
  int height, width, rows, columns;
  int rois_height, rois_width;  // of boxes in an image
  float scale, lowest;
};

#if ROIS_IS_IMAGE
#define ROIS read_only image2d_t
static float roi_value(ROIS rois, struct Problem p, long row, int k) {
  if (p.rois_height == 5) return TEXEL(rois, (int2)(0, row * 5 + k)).x;
  if (p.rois_width == 5) return TEXEL(rois, (int2)(k, row)).x;
  const float4 four = TEXEL(rois, (int2)(k / 4, row));
  return k % 4 == 0 ? four.x : k == 1 ? four.y : k == 2 ? four.z : four.w;
}
#else
#define ROIS global const void*
// Column 0 is the index, whether or not the boxes hold it.
static float roi_value(ROIS rois, struct Problem p, long row, int k) {
  return load_real(rois, p.rois_type, p.index_type < 0 ? 5 * row + k : 4 * row + k - 1);
}
#endif

static long batch_index(ROIS rois, global const void* indices, struct Problem p, long row) {
  if (p.index_type == type_i32) return ((global const int*)indices)[row];
  if (p.index_type == type_i64) return ((global const long*)indices)[row];
  const float value = roi_value(rois, p, row, 0);
  return fabs(value) < 0x1p40F ? (long)value : LONG_MIN;
}

static void record(global long* status, long kind, long row, long value, long limit, long label) {
  if (status[0] != no_fault) return;
  vstore4((long4)(kind, row, value, limit), 0, status);
  status[4] = label;
}

static long rows_in(global const void* count, int type, long capacity) {
  if (type < 0) return capacity;
  return type == type_i32 ? *(global const int*)count : *(global const long*)count;
}

// One work-item finds the rows before the count or the end of the list, and any fault among them.
// A bad count leaves -1.
kernel void find_live_rows(struct Problem p, ROIS rois, global const void* indices,
                           global long* status, global const void* count,
                           global const void* other_count) {
  const long own = rows_in(count, p.count_types[0], p.boxes),
             other = rows_in(other_count, p.count_types[1], p.boxes);
  long rows = min(own, other);
  if (rows < 0 || max(own, other) > p.boxes) {
    record(status, count_fault, 0, rows < 0 ? rows : max(own, other), p.boxes, p.label);
    rows = -1;
  }
  for (long row = 0; row < rows; ++row) {
    if (p.bad_index == zero_row) break;
    const long index = batch_index(rois, indices, p, row);
    if (index == -1 && p.bad_index == minus_one_ends_list) {
      rows = row;
    } else if ((index < 0 || index >= p.batch) && p.index_type >= 0) {
      record(status, index_fault, row, index, p.batch, p.label);
    } else if (index < 0 || index >= p.batch) {
      record(status, index_in_rois_fault, row, as_uint(roi_value(rois, p, row, 0)), p.batch,
             p.label);
    }
  }
  status[5] = rows;
}

#if X_IS_IMAGE
#define OUTPUT write_only image2d_t
#else
#define OUTPUT global void*
#endif

// A work-item pools four channels of one bin.
kernel void pool(struct Problem p, ROIS rois, global const void* indices, global const long* status,
                 MAP x, OUTPUT y, Rule rule) {
  const long item = get_global_id(0), quads = (p.stored_channels + 3) / 4,
             bins = p.rows * p.columns;
  const long row = item / bins / quads;
  if (row >= p.boxes) return;
  const int quad = item / bins % quads, at = item % bins;
  const struct Bin bin = {(float2)(roi_value(rois, p, row, 1), roi_value(rois, p, row, 2)),
                          (float2)(roi_value(rois, p, row, 3), roi_value(rois, p, row, 4)),
                          (int2)(at % p.columns, at / p.columns),
                          (int2)(p.columns, p.rows),
                          (int2)(p.width, p.height),
                          p.scale,
                          p.reduce,
                          p.lowest};
  const long image = batch_index(rois, indices, p, row);
  const long4 channel = 4 * quad + (long4)(0, 1, 2, 3), real = min(channel, p.channels - 1);
  const bool is_refused = status[5] < 0 || (row < status[5] && p.bad_index != zero_row &&
                                            (image < 0 || image >= p.batch));
  float4 value = select((float4)0, (float4)(is_refused ? NAN : 0), convert_int4(channel == real));
  if (row < status[5] && image >= 0 && image < p.batch && within_limit(bin.low.x, p.scale) &&
      within_limit(bin.low.y, p.scale) && within_limit(bin.high.x, p.scale) &&
      within_limit(bin.high.y, p.scale)) {
    const struct Planes planes = {
        (long4)(offset_of(p.in, image, real.x, 0), offset_of(p.in, image, real.y, 0),
                offset_of(p.in, image, real.z, 0), offset_of(p.in, image, real.w, 0)),
        p.in.pixel, (int2)(quad * p.width, image * p.height), p.width, p.type};
    value = select((float4)0, pool_bin(x, planes, rule, bin), convert_int4(channel == real));
  }
#if X_IS_IMAGE
  write_imagef(y, (int2)(quad * p.columns + bin.at.x, row * p.rows + bin.at.y), value);
#else
  const float values[4] = {value.x, value.y, value.z, value.w};
  for (int i = 0; i < 4 && 4 * quad + i < p.stored_channels; ++i) {
    store_real(y, p.type, offset_of(p.out, row, 4 * quad + i, at), values[i]);
  }
#endif
}
