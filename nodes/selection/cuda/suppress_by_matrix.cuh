// Greedy suppression of a few lists of a few thousand boxes. suppress.cuh would leave most of the
// GPU idle on those, as its chunks wait for one another in turn.
//
// One launch compares all pairs, and notes each box's rivals in a matrix of bits. A second settles
// all chunks at once, in rounds: a box is *dropped* as soon as a rival is *kept*, and kept as soon
// as all its rivals are dropped. So the rounds follow the longest chain of rivals, which is mostly
// short.
#pragma once

#include "nodes/selection/cuda/suppress.cuh"

namespace roikit::cuda {

/// The lower triangle, in tiles of one chunk by one. A tile has a word for each thread of a chunk's
/// block: the rivals of its box in its part of the other chunk. A box that could not be decoded has
/// its own bit set.
struct RivalMatrix {
  using Word = unsigned long long;
  static constexpr int tile_words = chunk_size * chunk_parts;
  /// Below that the chunks' turns take less than a launch. Past the other, the comparisons take
  /// longer.
  static constexpr int fewest_chunks = 5, most_chunks = 32;
  static constexpr int64_t most_tiles = most_chunks * (most_chunks + 1) / 2;

  /// What is known of 32 boxes. It is read and written whole.
  struct alignas(8) Fates {
    unsigned kept, dropped;
  };

  int chunks = 0;  ///< Of a list; 0 if there is no matrix.
  Word* words;
  Fates* fates;  ///< They start as zeros.

  static __host__ __device__ int64_t tiles_before(int64_t chunk) { return chunk * (chunk + 1) / 2; }
  __device__ Word* tile(int64_t list, int chunk, int other) const {
    return words + (list * tiles_before(chunks) + tiles_before(chunk) + other) * tile_words;
  }
};

/// A block takes one chunk, and one part of another.
template <class Task>
__global__ __launch_bounds__(chunk_size) void find_rivals(const __grid_constant__ Task task,
                                                          const KeyLists keys,
                                                          const RivalMatrix matrix,
                                                          const int* refused) {
  using Box = typename Task::Box;
  __shared__ Box others[part_size];
  const int64_t list = blockIdx.y;
  const int tile = blockIdx.x / chunk_parts, part = blockIdx.x % chunk_parts;
  int chunk = 0;
  while (RivalMatrix::tiles_before(chunk + 1) <= tile) ++chunk;
  const int other = tile - static_cast<int>(RivalMatrix::tiles_before(chunk));
  const auto count = static_cast<int>(min(int64_t{keys.counts[list]}, task.plan.walked));
  if (chunk * chunk_size >= count || refused[list] != 0) return;

  const auto decode = [&](int rank, Box& box) {
    return rank < count && task.decode(list, index_of(keys.sorted(list)[rank]), box);
  };
  const int rank = chunk * chunk_size + threadIdx.x, first = other * chunk_size + part * part_size;
  Box own{}, box{};
  const bool is_valid = decode(rank, own);
  if (threadIdx.x < part_size) {
    decode(first + threadIdx.x, box);  // one that fails is dropped, whatever it overlaps
    others[threadIdx.x] = box;
  }
  __syncthreads();
  RivalMatrix::Word rivals = 0;
  const int before_me = is_valid ? min(part_size, rank - first) : 0;
  for (int i = 0; i < before_me; ++i) {
    if (suppresses(others[i], own, task.plan.rule)) rivals |= 1ULL << i;
  }
  if (!is_valid && rank >= first && rank < first + part_size) rivals = 1ULL << (rank - first);
  matrix.tile(list, chunk, other)[part * chunk_size + threadIdx.x] = rivals;
}

/// Chunks are handed out in order, so a block waits only for blocks that are already running.
static __global__ __launch_bounds__(RivalMatrix::tile_words) void settle_by_matrix(
    const Selection plan, const KeyLists keys, const Kept kept, const RivalMatrix matrix,
    unsigned* tickets, const int* refused) {
  using Fates = RivalMatrix::Fates;
  using Word = RivalMatrix::Word;
  constexpr unsigned rival_is_kept = 1, rival_is_open = 2;
  // Of this chunk and those before it.
  __shared__ alignas(8) unsigned kept_bits[RivalMatrix::most_chunks * chunk_words],
      dropped_bits[RivalMatrix::most_chunks * chunk_words];
  __shared__ unsigned findings[chunk_size], ticket;
  __shared__ int kept_before;
  if (threadIdx.x == 0) {
    ticket = atomicAdd(tickets, 1);
    kept_before = 0;
  }
  __syncthreads();
  const int64_t list = ticket % plan.lists;
  const auto chunk = static_cast<int>(ticket / plan.lists);
  const auto count = static_cast<int>(min(int64_t{keys.counts[list]}, plan.walked));
  if (chunk * chunk_size >= count || refused[list] != 0) return;
  const int me = threadIdx.x % chunk_size, part = threadIdx.x / chunk_size;
  const int earlier_words = chunk * chunk_words, my_word = earlier_words + me / warp_size;
  const unsigned my_bit = 1U << me % warp_size;
  const auto fates = [&](int word) {
    return ::cuda::atomic_ref<Fates, ::cuda::thread_scope_device>(
        matrix.fates[list * matrix.chunks * chunk_words + word]);
  };
  // Rivals among a box's own 32 are kept apart. Its warp settles those by itself, so that a long
  // chain
  // takes a round for each word and not for each box.
  const int own_part = me / part_size, own_shift = me % part_size / warp_size * warp_size;
  const auto own_rivals = static_cast<unsigned>(
      matrix.tile(list, chunk, chunk)[own_part * chunk_size + me] >> own_shift);
  const auto rivals_in = [&](int other) {
    const Word own = other == chunk && part == own_part ? Word{whole_warp} << own_shift : 0;
    return __ldg(matrix.tile(list, chunk, other) + threadIdx.x) & ~own;
  };

  unsigned open_chunks = 0;  // those in which this thread has rivals that may yet be kept
#pragma unroll 8
  for (int other = 0; other <= chunk; ++other)
    open_chunks |= (rivals_in(other) != 0 ? 1U : 0U) << other;
  if (threadIdx.x < chunk_words)
    kept_bits[earlier_words + threadIdx.x] = dropped_bits[earlier_words + threadIdx.x] = 0;
  if (part == 0) findings[me] = (own_rivals & my_bit) != 0 ? rival_is_kept : 0;

  for (bool any_is_open = true; any_is_open;) {
    bool is_open = false;
    if (threadIdx.x < earlier_words) {
      const Fates known = fates(threadIdx.x).load(::cuda::memory_order_relaxed);
      kept_bits[threadIdx.x] = known.kept;
      dropped_bits[threadIdx.x] = known.dropped;
      is_open = (known.kept | known.dropped) != whole_warp;
    }
    __syncthreads();
    if ((dropped_bits[my_word] & my_bit) != 0) open_chunks = 0;
    unsigned found = 0;
    for (unsigned left = open_chunks; left != 0; left &= left - 1) {
      const int other = __ffs(static_cast<int>(left)) - 1, at = other * chunk_parts + part;
      const Word alive = rivals_in(other) & ~reinterpret_cast<const Word*>(dropped_bits)[at];
      if (alive == 0) open_chunks &= ~(1U << other);
      if (alive != 0)
        found |= (alive & reinterpret_cast<const Word*>(kept_bits)[at]) != 0 ? rival_is_kept
                                                                             : rival_is_open;
    }
    if (found != 0) atomicOr(&findings[me], found);
    __syncthreads();
    if (part == 0) {
      const unsigned outside = findings[me];
      Fates now{kept_bits[my_word], dropped_bits[my_word]};
      for (unsigned settled = ~(now.kept | now.dropped); settled != (now.kept | now.dropped);) {
        settled = now.kept | now.dropped;
        const bool is_dropped = (outside & rival_is_kept) != 0 || (own_rivals & now.kept) != 0;
        const bool is_kept = outside == 0 && (own_rivals & ~now.dropped) == 0;
        now = {__ballot_sync(whole_warp, is_kept), __ballot_sync(whole_warp, is_dropped)};
      }
      __syncwarp();
      findings[me] &= rival_is_kept;
      is_open = is_open || (now.kept | now.dropped) != whole_warp;
      if (me % warp_size == 0) {
        kept_bits[my_word] = now.kept;
        dropped_bits[my_word] = now.dropped;
        fates(my_word).store(now, ::cuda::memory_order_relaxed);
      }
    }
    any_is_open = __syncthreads_or(is_open) != 0;
  }

  if (threadIdx.x < earlier_words) atomicAdd(&kept_before, __popc(kept_bits[threadIdx.x]));
  __syncthreads();
  if (part != 0) return;
  int place = kept_before + __popc(kept_bits[my_word] & (my_bit - 1));
  for (int word = earlier_words; word < my_word; ++word) place += __popc(kept_bits[word]);
  const bool is_kept = (kept_bits[my_word] & my_bit) != 0;
  const int rank = chunk * chunk_size + me;
  if (is_kept && place < plan.kept) kept.keys[list * plan.kept + place] = keys.sorted(list)[rank];
  if (rank == count - 1)
    kept.counts[list] = static_cast<int>(min(int64_t{place + (is_kept ? 1 : 0)}, plan.kept));
}

}  // namespace roikit::cuda
