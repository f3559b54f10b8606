#include "backend/cpu/kv_store.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/half.h"

namespace octavo::cpu {
namespace {

using HeadPair = std::array<std::byte, 2 * kMaxHeadSize * sizeof(float)>;

constexpr std::size_t kScaleBytes = 2;

// Elements of kBytes that lie side by side in a pair, and `stride` elements apart in a tile.
template <std::size_t kBytes>
struct Run {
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

KvStore::KvStore(const model::ModelSpec& spec, KvType type, int page_tokens, bool splits,
                 const Kernels& kernels)
    : kernels_(kernels),
      type_(type),
      layers_(spec.layers),
      heads_(spec.kv_heads),
      head_size_(spec.head_size),
      page_tokens_(page_tokens),
      element_bytes_(std::array{2, 4, 1}[static_cast<int>(type)]),
      pair_bytes_(2 * head_size_ * element_bytes_ + (type == KvType::q8 ? 2 * kScaleBytes : 0)),
      in_transit_(pair_bytes_ * std::max(page_tokens, 64)) {
  for (int layer = 0; layer < layers_; ++layer) {
    const int group = splits && spec.windows[layer] > 0 ? 1 : 0;
    places_.push_back({group, groups_[group].layers++});
    groups_[1].window = std::max(groups_[1].window, spec.windows[layer]);
  }
  groups_[0].page_stride = part_bytes(groups_[0]);
  groups_[1].page_stride = base::LazyMemory::in_whole_pages(part_bytes(groups_[1]));
}

std::vector<backend::LayerGroup> KvStore::groups() const {
  const char* type = std::array{"f16", "f32", "q8"}[static_cast<int>(type_)];
  std::vector<backend::LayerGroup> all;
  for (const Group& group : groups_) {
    if (group.layers == 0) continue;
    all.push_back({group.window > 0 ? "sliding_window" : "attention", group.layers, type, part_bytes(group),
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
  const Group& group = groups_[places_[layer].group];
  const std::size_t index = (places_[layer].index * heads_ + head) * (page_tokens_ / kTileTokens) +
                            slot % page_tokens_ / kTileTokens;
  return group.memory.data() + slot / page_tokens_ * group.page_stride + index * tile_bytes();
}

template <class Copy>
void KvStore::for_each_run(int row, const Copy& copy) const {
  const std::size_t head_bytes = head_size_ * element_bytes_;
  const std::size_t values = kTileTokens * head_bytes;
  if (type_ != KvType::q8) {
    type_ == KvType::f16 ? copy(Run<2>{0, row * 2UL, kTileTokens, head_size_})
                         : copy(Run<4>{0, row * 4UL, kTileTokens, head_size_});
    copy(Run<16>{head_bytes, values + row * head_bytes, 1, static_cast<int>(head_bytes / 16)});
    return;
  }
  copy(Run<4>{0, row * 4UL, kTileTokens, head_size_ / 4});
  copy(Run<1>{head_bytes, values + row / 2 * 2 * head_bytes + row % 2, 2, head_size_});
  copy(Run<kScaleBytes>{2 * head_bytes, 2 * values + row * kScaleBytes, kTileTokens, 2});
}

void KvStore::gather(const std::byte* tile, int row, std::byte* pair) const {
  for_each_run(row, [&]<std::size_t kBytes>(Run<kBytes> run) {
    copy_strided<kBytes>(tile + run.in_tile, run.stride, pair + run.in_pair, 1, run.count);
  });
}

void KvStore::scatter(const std::byte* pair, std::byte* tile, int row) const {
  for_each_run(row, [&]<std::size_t kBytes>(Run<kBytes> run) {
    copy_strided<kBytes>(pair + run.in_pair, 1, tile + run.in_tile, run.stride, run.count);
  });
}

// Keys have a few large channels, which would leave one scale too coarse for the others.
void KvStore::quantise(float* key, const float* value, std::byte* pair) const {
  kernels_.spread_outliers(key, head_size_);
  std::array<ByteHead, 1 + kMaxHeadSize / sizeof(ByteHead)> head;
  for (const int half : {0, 1}) {
    kernels_.quantize_head(half == 0 ? key : value, head_size_, head.data());
    std::memcpy(pair + half * head_size_, &head[1], head_size_);
    const std::uint16_t scale = base::float_to_half(std::min(head[0].scale, 65504.0F));
    std::memcpy(pair + 2 * head_size_ + half * kScaleBytes, &scale, kScaleBytes);
  }
  for (std::byte& level : std::span(pair, head_size_)) level ^= std::byte{0x80};
}

void KvStore::write(std::int64_t slot, int layer, int head, float* key, const float* value) {
  alignas(64) HeadPair pair;
  for (const int half : {0, 1}) {
    const float* in = half == 0 ? key : value;
    std::byte* out = pair.data() + half * head_size_ * element_bytes_;
    if (type_ == KvType::f16) kernels_.to_half(in, head_size_, reinterpret_cast<std::uint16_t*>(out));
    if (type_ == KvType::f32) std::memcpy(out, in, head_size_ * sizeof(float));
  }
  if (type_ == KvType::q8) quantise(key, value, pair.data());
  scatter(pair.data(), tile(slot, layer, head), row_in_tile(slot));
}

void KvStore::copy_row(const std::byte* from_tile, int from_row, std::byte* to_tile, int to_row) const {
  HeadPair pair;
  gather(from_tile, from_row, pair.data());
  scatter(pair.data(), to_tile, to_row);
}

void KvStore::copy_slots(std::span<const backend::SlotCopy> copies) {
  in_transit_.resize(std::max(in_transit_.size(), copies.size() * pair_bytes_));
  for (int layer = 0; layer < layers_; ++layer) {
    for (int head = 0; head < heads_; ++head) {
      for (std::size_t i = 0; i < copies.size(); ++i) {
        gather(tile(copies[i].from, layer, head), row_in_tile(copies[i].from), &in_transit_[i * pair_bytes_]);
      }
      for (std::size_t i = 0; i < copies.size(); ++i) {
        scatter(&in_transit_[i * pair_bytes_], tile(copies[i].to, layer, head), row_in_tile(copies[i].to));
      }
    }
  }
}

void KvStore::export_slot(std::int64_t slot, std::byte* out) const {
  for (int i = 0; i < layers_ * heads_; ++i, out += pair_bytes_) {
    gather(tile(slot, i / heads_, i % heads_), row_in_tile(slot), out);
  }
}

void KvStore::import_slot(std::int64_t slot, const std::byte* in) {
  for (int i = 0; i < layers_ * heads_; ++i, in += pair_bytes_) {
    scatter(in, tile(slot, i / heads_, i % heads_), row_in_tile(slot));
  }
}

}  // namespace octavo::cpu
