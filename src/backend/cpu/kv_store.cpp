#include "backend/cpu/kv_store.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/half.h"
#include "base/magnitude.h"

namespace octavo::cpu {
namespace {

using HeadPair = std::array<std::byte, 2 * kMaxHeadSize * sizeof(float)>;

constexpr std::size_t kScaleBytes = 2;
constexpr float kLargestScale = 65504;  // The largest float16.
constexpr std::array kLargestStored{kLargestScale, std::numeric_limits<float>::max(),
                                    127 * kLargestScale};  // By KvType.
constexpr int kMinSlotsInTransit = 64;  // Enough for accepting a branch of a draft tree without allocating.

// `count` elements of kBytes each, which are adjacent in a pair and `stride` elements apart in a tile.
template <std::size_t kBytes>
struct Piece {
  std::size_t in_pair, in_tile;
  int stride, count;
};

// Strides are in elements.
template <std::size_t kBytes>
void copy_strided(const std::byte* from, int from_stride, std::byte* to, int to_stride, int count) {
  for (int i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride * kBytes, from + i * from_stride * kBytes, kBytes);
}

int row_in_tile(std::int64_t slot) { return static_cast<int>(slot % kTileTokens); }

}  // namespace

KvStore::KvStore(const model::ModelSpec& spec, KvType type, int page_tokens, const Kernels& kernels)
    : kernels_(kernels),
      type_(type),
      page_tokens_(page_tokens),
      element_bytes_(std::array{2, 4, 1}[static_cast<int>(type)]) {
  for (const model::LayerSpec& layer : spec.layers) {
    if (!layer.has_attention() || layer.attention().kv_source) {
      layers_.emplace_back();  // It has no KV heads.
      continue;
    }
    const model::Attention& attention = layer.attention();
    const int index = attention.window > 0 && !spec.eagle3 ? 1 : 0;
    const std::size_t pair_bytes =
        2 * attention.head_size * element_bytes_ + (type == KvType::q8 ? 2 * kScaleBytes : 0);
    Group& group = groups_[index];
    layers_.push_back({index, group.page_bytes, attention.kv_heads, attention.head_size, pair_bytes});
    ++group.layers;
    group.page_bytes += pair_bytes * page_tokens * attention.kv_heads;
    largest_pair_bytes_ = std::max(largest_pair_bytes_, pair_bytes);
  }
  groups_[0].page_stride = groups_[0].page_bytes;
  groups_[1].page_stride = base::LazyMemory::in_whole_pages(groups_[1].page_bytes);
  groups_[1].window = spec.largest(&model::Attention::window);
  in_transit_.resize(largest_pair_bytes_ * std::max(page_tokens, kMinSlotsInTransit));
}

std::vector<backend::LayerGroup> KvStore::groups() const {
  const char* type = std::array{"f16", "f32", "q8"}[static_cast<int>(type_)];
  std::vector<backend::LayerGroup> all;
  for (const Group& group : groups_) {
    if (group.layers == 0) continue;
    all.push_back({group.window > 0 ? "sliding_window" : "attention", group.layers, type, group.page_bytes,
                   group.window});
  }
  return all;
}

void KvStore::reserve_pages(int count) {
  groups_[0].memory = base::LazyMemory(count * groups_[0].page_stride);
  groups_[1].memory = base::LazyMemory(count * groups_[1].page_stride, base::LazyMemory::Pages::small);
}

void KvStore::discard_window(backend::PageId page) {
  groups_[1].memory.discard(page * groups_[1].page_stride, groups_[1].page_stride);
}

std::byte* KvStore::tile(std::int64_t slot, int layer, int head) const {
  const Group& group = groups_[layers_[layer].group];
  const std::size_t index = head * (page_tokens_ / kTileTokens) + slot % page_tokens_ / kTileTokens;
  return group.memory.data() + slot / page_tokens_ * group.page_stride + layers_[layer].offset +
         index * tile_bytes(layer);
}

// Calls `copy` for the key, for the value, and with q8 for their scales.
template <class Copy>
void KvStore::for_each_piece(int head_size, int row, const Copy& copy) const {
  const std::size_t head_bytes = head_size * element_bytes_;
  const std::size_t values = kTileTokens * head_bytes;
  if (type_ == KvType::q8) {
    copy(Piece<4>{0, row * 4UL, kTileTokens, head_size / 4});
    copy(Piece<1>{head_bytes, values + row / 2 * 2 * head_bytes + row % 2, 2, head_size});
    copy(Piece<kScaleBytes>{2 * head_bytes, 2 * values + row * kScaleBytes, kTileTokens, 2});
    return;
  }
  if (type_ == KvType::f16) {
    copy(Piece<2>{0, row * 2UL, kTileTokens, head_size});
  } else {
    copy(Piece<4>{0, row * 4UL, kTileTokens, head_size});
  }
  copy(Piece<16>{head_bytes, values + row * head_bytes, 1, static_cast<int>(head_bytes / 16)});
}

void KvStore::gather(int layer, const std::byte* tile, int row, std::byte* pair) const {
  for_each_piece(layers_[layer].head_size, row, [&]<std::size_t kBytes>(Piece<kBytes> piece) {
    copy_strided<kBytes>(tile + piece.in_tile, piece.stride, pair + piece.in_pair, 1, piece.count);
  });
}

void KvStore::scatter(int layer, const std::byte* pair, std::byte* tile, int row) const {
  for_each_piece(layers_[layer].head_size, row, [&]<std::size_t kBytes>(Piece<kBytes> piece) {
    copy_strided<kBytes>(pair + piece.in_pair, 1, tile + piece.in_tile, piece.stride, piece.count);
  });
}

// A key has a few large channels, which would make its one scale too coarse for the others. A Hadamard
// transform spreads them out first.
void KvStore::quantise(float* key, const float* value, int head_size, std::byte* pair) const {
  kernels_.hadamard_transform(key, head_size);
  std::array<QuantisedVector, 1 + kMaxHeadSize / sizeof(QuantisedVector)> head;
  for (const int half : {0, 1}) {
    kernels_.quantize_vector(half == 0 ? key : value, head_size, head.data());
    std::memcpy(pair + half * head_size, &head[1], head_size);
    const std::uint16_t scale = base::float_to_half(std::min(head[0].scale, kLargestScale));
    std::memcpy(pair + 2 * head_size + half * kScaleBytes, &scale, kScaleBytes);
  }
  for (std::byte& level : std::span(pair, head_size)) level ^= std::byte{0x80};  // Keys are stored unsigned.
}

bool KvStore::write(std::int64_t slot, int layer, int head, float* key, const float* value) {
  const int head_size = layers_[layer].head_size;
  alignas(64) HeadPair pair;
  for (const int half : {0, 1}) {
    const float* in = half == 0 ? key : value;
    std::byte* out = pair.data() + half * head_size * element_bytes_;
    if (type_ == KvType::f16) kernels_.to_half(in, head_size, reinterpret_cast<std::uint16_t*>(out));
    if (type_ == KvType::f32) std::memcpy(out, in, head_size * sizeof(float));
  }
  if (type_ == KvType::q8) quantise(key, value, head_size, pair.data());
  scatter(layer, pair.data(), tile(slot, layer, head), row_in_tile(slot));
  const float limit = kLargestStored[static_cast<int>(type_)];
  const std::size_t count = head_size;
  return base::all_within({key, count}, limit) && base::all_within({value, count}, limit);
}

void KvStore::copy_row(int layer, const std::byte* from_tile, int from_row, std::byte* to_tile,
                       int to_row) const {
  HeadPair pair;
  gather(layer, from_tile, from_row, pair.data());
  scatter(layer, pair.data(), to_tile, to_row);
}

void KvStore::copy_slots(std::span<const backend::SlotCopy> copies) {
  const std::size_t stride = largest_pair_bytes_;
  in_transit_.resize(std::max(in_transit_.size(), copies.size() * stride));
  for (int layer = 0; layer < std::ssize(layers_); ++layer) {
    for (int head = 0; head < layers_[layer].heads; ++head) {
      for (std::size_t i = 0; i < copies.size(); ++i)
        gather(layer, tile(copies[i].from, layer, head), row_in_tile(copies[i].from),
               &in_transit_[i * stride]);
      for (std::size_t i = 0; i < copies.size(); ++i)
        scatter(layer, &in_transit_[i * stride], tile(copies[i].to, layer, head), row_in_tile(copies[i].to));
    }
  }
}

void KvStore::export_slot(std::int64_t slot, std::byte* out) const {
  for (int layer = 0; layer < std::ssize(layers_); ++layer) {
    for (int head = 0; head < layers_[layer].heads; ++head, out += layers_[layer].pair_bytes)
      gather(layer, tile(slot, layer, head), row_in_tile(slot), out);
  }
}

void KvStore::import_slot(std::int64_t slot, const std::byte* in) {
  for (int layer = 0; layer < std::ssize(layers_); ++layer) {
    for (int head = 0; head < layers_[layer].heads; ++head, in += layers_[layer].pair_bytes)
      scatter(layer, in, tile(slot, layer, head), row_in_tile(slot));
  }
}

}  // namespace octavo::cpu
