/* roikit's C API. docs/embedding.md explains it.

   No function throws. Each that can fail returns a status, and leaves its results untouched if it
   does. A struct's first member is its size, so that later versions can add to it: start from
   ROIKIT_INIT(type), which makes all else the default. Destroying NULL does nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
#include "roikit/dlpack/dlpack.h"
#endif
#include "roikit/export.h"

#ifdef __cplusplus
extern "C" {
#define ROIKIT_INIT(type) \
  type { sizeof(type) }
#else
#define ROIKIT_INIT(type) ((type){.size = sizeof(type)})
#endif

/* NOLINTBEGIN(modernize-use-using) */

typedef enum roikit_status {
  ROIKIT_OK,
  ROIKIT_INVALID_VALUE,
  ROIKIT_INVALID_TYPE,
  ROIKIT_UNSUPPORTED,
  ROIKIT_OUT_OF_MEMORY,
  ROIKIT_DEVICE_ERROR,
  ROIKIT_INTERNAL_ERROR
} roikit_status;

/* The message of this thread's last failure. It lasts until its next one. */
ROIKIT_API const char* roikit_last_error(void);
ROIKIT_API const char* roikit_version(void);

/* Values for the int32_t members below. In options, ROIKIT_ANY leaves the choice free, but for the
   device, which is then the CPU. Elsewhere it means f32, ncsp and the CPU. */
enum { ROIKIT_ANY };
enum {
  ROIKIT_F32 = 1,
  ROIKIT_BF16,
  ROIKIT_F16,
  ROIKIT_I32,
  ROIKIT_I64,
  ROIKIT_U8,
  ROIKIT_BOOL,
  ROIKIT_F64
};
enum { ROIKIT_NCSP = 1, ROIKIT_NSPC, ROIKIT_NCHW8C, ROIKIT_NCHW16C, ROIKIT_RGBA };
enum { ROIKIT_CPU = 1, ROIKIT_CUDA, ROIKIT_OPENCL };
enum { ROIKIT_ISA_REF = 1, ROIKIT_ISA_AVX2, ROIKIT_ISA_AVX512, ROIKIT_ISA_BEST };

/* `dims` are logical: N, C, H, W in every layout. */
typedef struct roikit_tensor_desc {
  size_t size;
  int32_t type, layout, device, rank;
  int64_t dims[8];
  size_t bytes; /* in results: with the padding of a blocked layout */
} roikit_tensor_desc;

typedef struct roikit_options {
  size_t size;
  int32_t layout, out_layout, precision, device, max_isa;
  int32_t optional_outputs; /* not 0: descriptors have the node's optional outputs */
  int32_t out_precision;
} roikit_options;

/* ---- Contexts. Give each concurrent caller its own. */

typedef struct roikit_context roikit_context;

/* Must call `task(data, i)` once for each i in [0, count), and return when all are done. */
typedef void (*roikit_parallel_for)(void* pool, int count, void (*task)(void* data, int index),
                                    void* data);

/* With 0 threads it runs in the caller's TBB arena, and with 1 it never enters TBB. */
ROIKIT_API roikit_status roikit_context_create(int threads, roikit_context** context);
ROIKIT_API roikit_status roikit_context_create_with_executor(roikit_parallel_for parallel_for,
                                                             void* pool, int threads,
                                                             roikit_context** context);
/* `queue` is a cudaStream_t or a cl_command_queue. */
ROIKIT_API roikit_status roikit_context_create_on_device(int32_t device, void* queue,
                                                         roikit_context** context);
/* Hands `host` over to a GPU's context, to run the CPU nodes of graphs, and destroys its handle. */
ROIKIT_API roikit_status roikit_context_set_host(roikit_context* context, roikit_context* host);
ROIKIT_API roikit_status roikit_context_use_scratch(roikit_context* context, void* memory,
                                                    size_t bytes);
/* Waits for a GPU, and fails if one of its kernels met a bad batch index or count. */
ROIKIT_API roikit_status roikit_context_synchronize(roikit_context* context);
ROIKIT_API void roikit_context_destroy(roikit_context* context);

/* ---- The operators of this build. The strings that these give last for good. */

typedef struct roikit_operator_info {
  size_t size;
  const char* name;
  size_t dialects;
} roikit_operator_info;

typedef struct roikit_dialect_info {
  size_t size;
  const char* name;
  size_t attributes;
} roikit_dialect_info;

enum { ROIKIT_FLAG = 1, ROIKIT_WHOLE, ROIKIT_REAL, ROIKIT_WORD };

typedef struct roikit_attribute_info {
  size_t size;
  const char* name;
  int32_t kind, is_required;
  size_t fewest_entries, most_entries; /* both 1, unless it may be a list */
  double least, most;                  /* of a number; both are allowed */
  const char* words;                   /* those that a word may be, with spaces between */
  const char* fallback;                /* its default, as JSON; NULL if it has none */
  const char* example;                 /* a usual value, as JSON; NULL if it is usually left out */
} roikit_attribute_info;

ROIKIT_API size_t roikit_operator_count(void);
ROIKIT_API roikit_status roikit_operator_get(size_t index, roikit_operator_info* info);
ROIKIT_API roikit_status roikit_operator_dialect(const char* op, size_t index,
                                                 roikit_dialect_info* info);
ROIKIT_API roikit_status roikit_operator_attribute(const char* op, const char* dialect,
                                                   size_t index, roikit_attribute_info* info);

/* ---- Nodes and their descriptors. */

typedef struct roikit_node roikit_node;
typedef struct roikit_descriptors roikit_descriptors;

typedef struct roikit_descriptor_info {
  size_t size;
  const char* implementation; /* lasts as long as the object that it is about */
  int32_t device, layout, out_layout, precision;
  size_t inputs, outputs;
  double cost; /* estimated microseconds */
} roikit_descriptor_info;

/* `attributes` is a JSON object, or NULL for none. */
ROIKIT_API roikit_status roikit_node_create(const char* op, const char* dialect,
                                            const char* attributes, roikit_node** node);
ROIKIT_API void roikit_node_destroy(roikit_node* node);

/* What a port holds: a feature map; planar reals in the descriptor's precision, or in their own;
   boxes; integers; integers that set a shape and reals that set a threshold, both on the host;
   elements of any type; a mask's pixels. */
enum {
  ROIKIT_ROLE_FEATURES = 1,
  ROIKIT_ROLE_VALUES,
  ROIKIT_ROLE_REALS,
  ROIKIT_ROLE_BOXES,
  ROIKIT_ROLE_INTEGERS,
  ROIKIT_ROLE_SIZES,
  ROIKIT_ROLE_SETTINGS,
  ROIKIT_ROLE_ANY,
  ROIKIT_ROLE_PIXELS
};

typedef struct roikit_port_info {
  size_t size;
  const char* name; /* lasts as long as the node */
  int32_t role, is_optional;
  int32_t repeats;    /* the last input may be given any number of times */
  int32_t counted_by; /* the output that says how many of this one's rows are valid, or -1 */
} roikit_port_info;

/* Ports follow from the dialect and the attributes, so it is a node that has them. */
ROIKIT_API size_t roikit_node_input_count(const roikit_node* node);
ROIKIT_API size_t roikit_node_output_count(const roikit_node* node);
ROIKIT_API roikit_status roikit_node_input(const roikit_node* node, size_t port,
                                           roikit_port_info* info);
ROIKIT_API roikit_status roikit_node_output(const roikit_node* node, size_t port,
                                            roikit_port_info* info);

/* Best first, and never none. `options` may be NULL. */
ROIKIT_API roikit_status roikit_descriptors_create(const roikit_node* node,
                                                   const roikit_tensor_desc* inputs,
                                                   size_t input_count,
                                                   const roikit_options* options,
                                                   roikit_descriptors** descriptors);
ROIKIT_API size_t roikit_descriptors_count(const roikit_descriptors* descriptors);
ROIKIT_API roikit_status roikit_descriptors_get(const roikit_descriptors* descriptors, size_t index,
                                                roikit_descriptor_info* info);
ROIKIT_API void roikit_descriptors_destroy(roikit_descriptors* descriptors);

/* ---- Calls.

   A DLTensor whose strides match its port's layout is used in place. On the CPU any other is
   copied, and on a GPU it is refused. A blocked tensor has the shape [N, C / b, H, W, b]. */

typedef struct roikit_call {
  size_t size;
  const DLTensor* inputs;
  size_t input_count;
  const DLTensor* outputs;
  size_t output_count;
  /* NULL, or for each input of a primitive NULL or the number of its valid rows. */
  const int64_t* const* counts;
} roikit_call;

/* ---- Primitives. They outlive their node, and many threads may run one at once. */

typedef struct roikit_primitive roikit_primitive;

ROIKIT_API roikit_status roikit_primitive_create(const roikit_descriptors* descriptors,
                                                 size_t index, roikit_primitive** primitive);
/* The best that takes the call's inputs as they are, on their device. `options` may be NULL. */
ROIKIT_API roikit_status roikit_primitive_prepare(const roikit_node* node, const roikit_call* call,
                                                  const roikit_options* options,
                                                  roikit_primitive** primitive);
ROIKIT_API roikit_status roikit_primitive_create_reorder(const roikit_tensor_desc* from,
                                                         int32_t type, int32_t layout,
                                                         roikit_primitive** primitive);
ROIKIT_API roikit_status roikit_primitive_info(const roikit_primitive* primitive,
                                               roikit_descriptor_info* info);
/* The format of an input, with the shape that the primitive was made for. */
ROIKIT_API roikit_status roikit_primitive_input(const roikit_primitive* primitive, size_t port,
                                                roikit_tensor_desc* desc);
/* These two look at the call's inputs alone. */
ROIKIT_API roikit_status roikit_primitive_output(const roikit_primitive* primitive,
                                                 const roikit_call* call, size_t port,
                                                 roikit_tensor_desc* desc);
ROIKIT_API roikit_status roikit_primitive_scratch(const roikit_primitive* primitive,
                                                  roikit_context* context, const roikit_call* call,
                                                  size_t* bytes);
ROIKIT_API roikit_status roikit_primitive_execute(const roikit_primitive* primitive,
                                                  roikit_context* context, const roikit_call* call);
ROIKIT_API void roikit_primitive_destroy(roikit_primitive* primitive);

/* ---- Compiled graphs. Many threads may run one at once. */

typedef struct roikit_graph roikit_graph;

typedef struct roikit_graph_options {
  size_t size;
  const roikit_options* nodes; /* narrows every node's descriptors */
  int32_t accelerator;         /* a GPU that nodes may use */
  roikit_context* time_with;   /* times the choices, in place of estimating */
} roikit_graph_options;

/* `options` may be NULL, and so may the folder in which the text's files lie. */
ROIKIT_API roikit_status roikit_graph_load(const char* path, const roikit_graph_options* options,
                                           roikit_graph** graph);
ROIKIT_API roikit_status roikit_graph_parse(const char* json, const char* folder,
                                            const roikit_graph_options* options,
                                            roikit_graph** graph);
ROIKIT_API size_t roikit_graph_input_count(const roikit_graph* graph);
ROIKIT_API size_t roikit_graph_output_count(const roikit_graph* graph);
/* `name` may be NULL. What it is set to lasts as long as the graph. */
ROIKIT_API roikit_status roikit_graph_input(const roikit_graph* graph, size_t port,
                                            const char** name, roikit_tensor_desc* desc);
/* With a NULL call, the shape is the one that the graph was compiled for. */
ROIKIT_API roikit_status roikit_graph_output(const roikit_graph* graph, const roikit_call* call,
                                             size_t port, const char** name,
                                             roikit_tensor_desc* desc);
/* `host_bytes`, which may be NULL, is what the host context of a GPU's context needs. */
ROIKIT_API roikit_status roikit_graph_scratch(const roikit_graph* graph, roikit_context* context,
                                              const roikit_call* call, size_t* bytes,
                                              size_t* host_bytes);
ROIKIT_API roikit_status roikit_graph_execute(const roikit_graph* graph, roikit_context* context,
                                              const roikit_call* call);
ROIKIT_API void roikit_graph_destroy(roikit_graph* graph);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif
