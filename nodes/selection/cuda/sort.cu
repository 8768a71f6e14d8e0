#include "nodes/selection/cuda/sort.hpp"

#include "runtime/cuda/launch.cuh"

namespace roikit::cuda {
namespace {

constexpr int tile = KeyLists::tile, merge_threads = 256;

// A bitonic network, with one key a thread.
__global__ __launch_bounds__(tile) void sort_tiles(const KeyLists all, int64_t tiles) {
  __shared__ Key shared[2][tile];
  for_blocks(all.lists * tiles, [&](int64_t turn) {
    const int64_t list = turn / tiles, first = turn % tiles * tile;
    const auto count = static_cast<int>(min(all.counts[list] - first, int64_t{tile}));
    if (count <= 1) return;
    Key* keys = all.buffers[0] + list * all.capacity + first;
    const int me = threadIdx.x;
    Key key = me < count ? keys[me] : 0;
    int side = 0;
    for (int size = 2; size < 2 * count; size *= 2) {
      for (int step = size / 2; step > 0; step /= 2) {
        Key other;
        if (step < warp_size) {
          other = __shfl_xor_sync(whole_warp, key, step);
        } else {
          shared[side ^= 1][me] = key;
          __syncthreads();
          other = shared[side][me ^ step];
        }
        if ((other > key) == (((me & step) == 0) == ((me & size) == 0))) key = other;
      }
    }
    if (me < count) keys[me] = key;
  });
}

// No two keys are equal, so a key's place is the number of keys above it in all the runs.
__global__ void merge_runs(const KeyLists all, const Key* from, Key* to, int64_t run,
                           int64_t pieces) {
  for_blocks(all.lists * pieces, [&](int64_t turn) {
    const int64_t list = turn / pieces, count = all.counts[list],
                  at = turn % pieces * merge_threads + threadIdx.x;
    if (count <= run || at >= count || at % run >= all.wanted) return;
    const Key* keys = from + list * all.capacity;
    const int64_t own = at - at % run, first = at - at % (run * KeyLists::ways);
    const Key key = keys[at];
    int64_t place = at - own;
    for (int64_t start = first;
         start < min(count, first + run * KeyLists::ways) && place < all.wanted; start += run) {
      if (start != own)
        place +=
            count_above(keys + start, static_cast<int>(min(min(run, count - start), all.wanted)),
                        key, [](Key k) { return k; });
    }
    if (place < all.wanted) to[list * all.capacity + first + place] = key;
  });
}

}  // namespace

void sort_lists(const Stream& stream, const KeyLists& keys) {
  const int64_t tiles = ceil_div(keys.capacity, tile),
                pieces = ceil_div(keys.capacity, merge_threads);
  launch(sort_tiles, stream, {keys.lists * tiles, tile}, keys, tiles);
  int from = 0;
  for (int64_t run = tile; run < keys.capacity; run *= KeyLists::ways, from ^= 1) {
    launch(merge_runs, stream, {keys.lists * pieces, merge_threads}, keys, keys.buffers[from],
           keys.buffers[from ^ 1], run, pieces);
  }
}

}  // namespace roikit::cuda
