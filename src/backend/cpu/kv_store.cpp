#include "backend/cpu/kv_store.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/half.h"
#include "base/magnitude.h"

namespace octavo::cpu {
namespace {

using HeadPair = std::array<std::byte, 2 * kMaxHeadSize * sizeof(float)>;

constexpr float kLargestSquarable = 1e17F;  // The squares of a key of these sum to a finite float.
constexpr std::array kLargestStored{base::kLargestHalf, std::numeric_limits<float>::max(),
                                    127 * base::kLargestHalf, kLargestSquarable};  // By KvType.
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
      widths_(std::array<Widths, kKvTypes>{
          {{2, 2, 0}, {4, 4, 0}, {1, 1, 2}, {2, 1, 4}}}[static_cast<int>(type)]) {
  for (const model::LayerSpec& layer : spec.layers) {
    if (!layer.has_attention() || layer.attention().kv_source) {
      layers_.emplace_back();  // It has no KV heads.
      continue;
    }
    const model::Attention& attention = layer.attention();
    const int index = attention.window > 0 && !spec.drafting_head && !spec.is_encoder() ? 1 : 0;
    const std::size_t pair_bytes = attention.head_size * (widths_.key + widths_.value) + 2 * widths_.scale;
    Group& group = groups_[index];
    if (spec.is_encoder()) group = {};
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
  const char* type = std::array{"f16", "f32", "q8", "k16v8"}[static_cast<int>(type_)];
  std::vector<backend::LayerGroup> all;
  for (const Group& group : groups_) {
    if (group.layers == 0) continue;
    all.push_back({group.window > 0 ? "sliding_window" : "attention", group.layers, type, group.page_bytes,
                   group.window});
  }
  return all;
}

void KvStore::reserve_pages(int count) {
  groups_[0].memory = base::LazyMemory::addresses(count * groups_[0].page_stride);
  groups_[1].memory =
      base::LazyMemory::addresses(count * groups_[1].page_stride, base::LazyMemory::Pages::small);
}

void KvStore::commit(std::int64_t slot) {
  for (Group& group : groups_) group.memory.commit((slot / page_tokens_ + 1) * group.page_stride);
}

void KvStore::discard_window(backend::PageId page) {
  groups_[1].memory.discard(page * groups_[1].page_stride, groups_[1].page_stride);
}

// Calls `copy` for the key, for the value, and for their scales if they have any.
template <class Copy>
void KvStore::for_each_piece(int head_size, int row, const Copy& copy) const {
  const std::size_t key_bytes = head_size * widths_.key, value_bytes = head_size * widths_.value;
  const std::size_t values = kTileTokens * key_bytes, scales = values + kTileTokens * value_bytes;
  if (type_ == KvType::f16) {
    copy(Piece<2>{0, row * 2UL, kTileTokens, head_size});
  } else {
    copy(Piece<4>{0, row * 4UL, kTileTokens, static_cast<int>(key_bytes / 4)});
  }
  if (!is_quantised(type_))
    return copy(Piece<16>{key_bytes, values + row * value_bytes, 1, static_cast<int>(value_bytes / 16)});
  copy(Piece<1>{key_bytes, values + row / 4 * 4 * value_bytes + row % 4, 4, head_size});
  if (type_ == KvType::q8) return copy(Piece<2>{key_bytes + value_bytes, scales + row * 2UL, kTileTokens, 2});
  copy(Piece<4>{key_bytes + value_bytes, scales + row * 4UL, kTileTokens, 2});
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

// A key has a few large channels, which would make an 8-bit scale too coarse for the others. A Hadamard
// transform spreads them out first.
void KvStore::quantise_like_key(float* vector, int head_size, QuantisedVector* out) const {
  if (type_ == KvType::k16v8) return kernels_.quantize_to_words(vector, head_size, out);
  kernels_.hadamard_transform(vector, head_size);
  kernels_.quantize_to_bytes(vector, head_size, out);
}

void KvStore::make_quantised_pair(float* key, const float* value, int head_size, std::byte* pair) const {
  std::array<QuantisedVector, quantised_head_stride(kMaxHeadSize)> vector;
  std::byte* const values = pair + head_size * widths_.key;
  quantise_like_key(key, head_size, vector.data());
  std::memcpy(pair, &vector[1], head_size * widths_.key);
  const float key_scale = vector[0].scale;
  kernels_.quantize_to_bytes(value, head_size, vector.data());
  std::memcpy(values, &vector[1], head_size);
  // A value's scale must be finite even after a NaN, because a masked slot is multiplied by zero.
  const std::array scales{key_scale, std::min(kLargestSquarable, vector[0].scale)};
  if (type_ == KvType::k16v8)
    return static_cast<void>(std::memcpy(values + head_size, &scales, sizeof(scales)));

  const auto to_half = [](float scale) { return base::float_to_half(std::min(scale, base::kLargestHalf)); };
  const std::array halves{to_half(scales[0]), to_half(scales[1])};
  std::memcpy(values + head_size, &halves, sizeof(halves));
  for (std::byte& level : std::span(pair, head_size)) level ^= std::byte{0x80};  // Keys are stored unsigned.
}

void KvStore::make_pair(float* key, const float* value, int head_size, std::byte* pair) const {
  if (is_quantised(type_)) return make_quantised_pair(key, value, head_size, pair);
  for (const int half : {0, 1}) {
    const float* in = half == 0 ? key : value;
    std::byte* out = pair + half * head_size * widths_.key;
    if (type_ == KvType::f16) kernels_.to_half(in, head_size, reinterpret_cast<std::uint16_t*>(out));
    if (type_ == KvType::f32) std::memcpy(out, in, head_size * sizeof(float));
  }
}

bool KvStore::write(std::int64_t slot, int layer, int head, float* key, const float* value) {
  const int head_size = layers_[layer].head_size;
  alignas(64) HeadPair pair;
  make_pair(key, value, head_size, pair.data());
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
  for (const backend::SlotCopy& copy : copies) commit(copy.to);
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
  commit(slot);
  for (int layer = 0; layer < std::ssize(layers_); ++layer) {
    for (int head = 0; head < layers_[layer].heads; ++head, in += layers_[layer].pair_bytes)
      scatter(layer, in, tile(slot, layer, head), row_in_tile(slot));
  }
}

std::size_t KvStore::f16_slot_bytes() const {
  std::size_t bytes = 0;
  for (const Layer& layer : layers_) bytes += 2 * sizeof(std::uint16_t) * layer.heads * layer.head_size;
  return bytes;
}

void KvStore::convert_f16_slot(const std::byte* in, std::byte* out) const {
  std::array<std::uint16_t, 2 * kMaxHeadSize> halves{};
  std::array<float, 2 * kMaxHeadSize> floats{};
  for (const Layer& layer : layers_) {
    const std::size_t count = 2 * layer.head_size, bytes = count * sizeof(std::uint16_t);
    for (int head = 0; head < layer.heads; ++head, in += bytes, out += layer.pair_bytes) {
      std::memcpy(halves.data(), in, bytes);
      std::ranges::transform(std::span(halves).first(count), floats.begin(), base::half_to_float);
      make_pair(floats.data(), &floats[layer.head_size], layer.head_size, out);
    }
  }
}

}  // namespace octavo::cpu
