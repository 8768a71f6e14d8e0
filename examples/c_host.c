/* A C host: pools one box from a channels-last map, on DLPack tensors. */
#include <roikit/roikit.h>
#include <stdio.h>
#include <stdlib.h>

static void check(roikit_status status) {
  if (status == ROIKIT_OK) return;
  fprintf(stderr, "%s\n", roikit_last_error());
  exit(1);
}

static DLTensor floats(float* data, int rank, int64_t* shape, int64_t* strides) {
  return (DLTensor){data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, strides, 0};
}

int main(void) {
  enum { channels = 8, side = 4 };
  float map[side * side * channels], pooled[channels];
  for (int i = 0; i < side * side * channels; ++i) map[i] = (float)i;
  float box[] = {0, 0, 0, 4, 2}; /* image, x1, y1, x2, y2 */

  int64_t map_shape[] = {1, channels, side, side}, box_shape[] = {1, 5};
  int64_t channels_last[] = {side * side * channels, 1, side * channels, channels};
  const DLTensor inputs[] = {floats(map, 4, map_shape, channels_last),
                             floats(box, 2, box_shape, NULL)};
  roikit_call call = ROIKIT_INIT(roikit_call);
  call.inputs = inputs;
  call.input_count = 2;

  roikit_node* node = NULL;
  roikit_primitive* primitive = NULL;
  roikit_context* context = NULL;
  const char* attributes = "{\"output_size\": 1, \"sampling_ratio\": 1}";
  check(roikit_node_create("RoiAlign", "torchvision", attributes, &node));
  check(roikit_primitive_prepare(node, &call, NULL, &primitive));
  check(roikit_context_create(1, &context));

  roikit_tensor_desc desc = ROIKIT_INIT(roikit_tensor_desc);
  check(roikit_primitive_output(primitive, &call, 0, &desc));
  const DLTensor output = floats(pooled, desc.rank, desc.dims, NULL);
  call.outputs = &output;
  call.output_count = 1;
  check(roikit_primitive_execute(primitive, context, &call));

  roikit_context_destroy(context);
  roikit_primitive_destroy(primitive);
  roikit_node_destroy(node);

  /* The one sample is the box's centre, at x = 2, y = 1. */
  for (int c = 0; c < channels; ++c) {
    if (pooled[c] != map[(side + 2) * channels + c]) return 1;
  }
  printf("roikit %s pooled %d channels.\n", roikit_version(), channels);
  return 0;
}
