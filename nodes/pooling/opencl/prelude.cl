// What the shared geometry needs in OpenCL C.
#pragma OPENCL FP_CONTRACT OFF
#define ROIKIT_GEOMETRY static inline
#define ROIKIT_REAL_GEOMETRY static inline
#define ROIKIT_STRUCT_OF_REALS(name) struct name
#define ROIKIT_OF_REALS(name) struct name
typedef float Real;

// OpenCL's division may be off by 2.5 ulp, and one ulp can move a bin's edge. A step of Newton's
// method comes within one, and the smaller remainder then picks the nearer float.
static inline float divided(float value, int count) {
  const float divisor = (float)count, rough = value / divisor;
  const float close = rough + fma(-rough, divisor, value) / divisor;
  const float rest = fma(-close, divisor, value);
  const float other = nextafter(close, rest > 0 ? INFINITY : -INFINITY);
  return fabs(fma(-other, divisor, value)) < fabs(rest) ? other : close;
}
