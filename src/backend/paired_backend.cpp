#include "backend/paired_backend.h"

#include <algorithm>
#include <array>

namespace octavo::backend {
namespace {

std::size_t slot_bytes(const Backend& backend) {
  const LayerGroup& group = backend.layout().groups.front();
  return group.page_bytes / group.page_tokens;
}

}  // namespace

PairedBackend::PairedBackend(std::unique_ptr<Backend> model, std::shared_ptr<Backend> head,
                             std::vector<int> feature_layers)
    : model_(std::move(model)),
      head_(std::move(head)),
      feature_layers_(std::move(feature_layers)),
      layout_(model_->layout()) {
  LayerGroup& group = layout_.groups.front();
  group.name += "+eagle3";
  group.layers += head_->layout().groups.front().layers;
  group.page_bytes += head_->layout().groups.front().page_bytes;
  layout_.weight_bytes += head_->layout().weight_bytes;
}

base::Digest PairedBackend::fingerprint() const {
  return base::Hasher()
      .add(std::array{model_->fingerprint(), head_->fingerprint()})
      .add(feature_layers_)
      .digest();
}

void PairedBackend::reserve_pages(int group, int count) {
  model_->reserve_pages(group, count);
  head_->reserve_pages(group, count);
}

void PairedBackend::arrange(int group, std::span<const Holding> running) {
  model_->arrange(group, running);
  head_->arrange(group, running);
}

void PairedBackend::copy_slots(int group, std::span<const SlotCopy> copies) {
  model_->copy_slots(group, copies);
  head_->copy_slots(group, copies);
}

// Each slot is the model's part and then the head's.
void PairedBackend::read_page(int group, PageId page, int slots, std::span<std::byte> out) const {
  std::size_t offset = 0;
  for (const Backend* part : {model_.get(), head_.get()}) {
    const std::size_t size = slot_bytes(*part);
    std::vector<std::byte> own(slots * size);
    part->read_page(group, page, slots, own);
    for (int i = 0; i < slots; ++i) std::copy_n(&own[i * size], size, &out[i * slot_bytes(*this) + offset]);
    offset += size;
  }
}

void PairedBackend::write_page(int group, PageId page, int slots, std::span<const std::byte> bytes) {
  std::size_t offset = 0;
  for (Backend* part : {model_.get(), head_.get()}) {
    const std::size_t size = slot_bytes(*part);
    std::vector<std::byte> own(slots * size);
    for (int i = 0; i < slots; ++i) std::copy_n(&bytes[i * slot_bytes(*this) + offset], size, &own[i * size]);
    part->write_page(group, page, slots, own);
    offset += size;
  }
}

}  // namespace octavo::backend
