// Reads a feature map, four channels at a time. The host defines X_IS_IMAGE, ROIS_IS_IMAGE,
// and a number for each element type.
//
// An operator's source follows this one, and defines `Rule`, its parameters, and
//   float4 pool_bin(MAP x, struct Planes planes, Rule rule, struct Bin bin);

// As in the host's BadIndex, Reduce and Fault.
enum { refuse_index, minus_one_ends_list, zero_row };
enum { reduce_sum, reduce_weighted_max, reduce_max, reduce_sample_max };
enum { no_fault, index_fault, index_in_rois_fault, count_fault };

struct Strides {
  long image, block, pixel, block_bits;
};

static long offset_of(struct Strides s, long image, long channel, long pixel) {
  return image * s.image + (channel >> s.block_bits) * s.block +
         (channel & ((1 << s.block_bits) - 1)) + pixel * s.pixel;
}

static float load_real(global const void* data, int type, long at) {
  if (type == type_f32) return ((global const float*)data)[at];
  if (type == type_f16) return vload_half(at, (global const half*)data);
  return as_float((uint)((global const ushort*)data)[at] << 16);
}

static void store_real(global void* data, int type, long at, float value) {
  const uint bits = as_uint(value);
  if (type == type_f32) {
    ((global float*)data)[at] = value;
  } else if (type == type_f16) {
    vstore_half_rte(value, at, (global half*)data);
  } else {
    ((global ushort*)data)[at] =
        isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
}

// Four channels of one image.
struct Planes {
  long4 start;  // in a buffer
  long step;
  int2 corner;  // in an image
  int width, type;
};

// Vectors are (x, y).
struct Bin {
  float2 low, high;  // of the box
  int2 at, bins, pixels;
  float scale;
  int reduce;
  float lowest;  // what a maximum starts from
};

#define TEXEL(image, at) read_imagef(image, nearest, at)
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

#if X_IS_IMAGE
#define MAP read_only image2d_t
static float4 pixel_at(MAP map, struct Planes planes, int y, int x) {
  return TEXEL(map, planes.corner + (int2)(x, y));
}
#else
#define MAP global const void*
static float4 pixel_at(MAP map, struct Planes planes, int y, int x) {
  const long4 at = planes.start + ((long)y * planes.width + x) * planes.step;
  return (float4)(load_real(map, planes.type, at.x), load_real(map, planes.type, at.y),
                  load_real(map, planes.type, at.z), load_real(map, planes.type, at.w));
}
#endif

// A sum of very many terms, which keeps what each addition rounds away (Kahan's method).
struct LongSum {
  float4 total, lost;
};

static struct LongSum added(struct LongSum sum, float4 term) {
  const float4 corrected = term - sum.lost, total = sum.total + corrected;
  const struct LongSum next = {total, isfinite(total) ? (total - sum.total) - corrected : 0.F};
  return next;
}

// The sum of the four weighted corners of a sample, or the largest of them.
static float4 read_sample(MAP map, struct Planes planes, struct AxisSample y, struct AxisSample x,
                          bool largest) {
  if (!y.inside || !x.inside) return 0;
  const float4 a = (1 - y.fraction) * (1 - x.fraction) * pixel_at(map, planes, y.low, x.low);
  const float4 b = (1 - y.fraction) * x.fraction * pixel_at(map, planes, y.low, x.high);
  const float4 c = y.fraction * (1 - x.fraction) * pixel_at(map, planes, y.high, x.low);
  const float4 d = y.fraction * x.fraction * pixel_at(map, planes, y.high, x.high);
  return largest ? fmax(fmax(a, b), fmax(c, d)) : a + b + c + d;
}
