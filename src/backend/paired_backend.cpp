#include "backend/paired_backend.h"

#include <algorithm>
#include <array>

namespace octavo::backend {

PairedBackend::PairedBackend(std::unique_ptr<Backend> model, std::shared_ptr<Backend> head,
                             std::vector<int> feature_layers, int feature_size)
    : model_(std::move(model)),
      head_(std::move(head)),
      feature_layers_(std::move(feature_layers)),
      state_features_(feature_size),
      layout_(model_->layout()) {
  const LayerGroup& own = head_->layout().groups.front();
  if (layout_.groups.front().window > 0)
    layout_.groups.insert(layout_.groups.begin(), {"attention", 0, own.element_type});
  LayerGroup& group = layout_.groups.front();
  group.name += "+eagle3";
  group.layers += own.layers;
  group.page_bytes += own.page_bytes;
  layout_.weight_bytes += head_->layout().weight_bytes;
  if (layout_.state_bytes > 0) layout_.state_bytes += feature_size * sizeof(float);
}

base::Digest PairedBackend::fingerprint() const {
  return base::Hasher()
      .add(std::array{model_->fingerprint(), head_->fingerprint()})
      .add(feature_layers_)
      .digest();
}

void PairedBackend::reserve_pages(int count) {
  model_->reserve_pages(count);
  head_->reserve_pages(count);
}

void PairedBackend::arrange(std::span<const Holding> running) {
  model_->arrange(running);
  head_->arrange(running);
}

void PairedBackend::copy_slots(std::span<const SlotCopy> copies) {
  model_->copy_slots(copies);
  head_->copy_slots(copies);
}

// Each slot holds the model's part, and then the EAGLE-3 head's.
void PairedBackend::read_page(PageId page, int slots, std::span<std::byte> out) const {
  std::size_t offset = 0;
  for (const Backend* part : {model_.get(), head_.get()}) {
    const std::size_t size = part->layout().slot_bytes();
    std::vector<std::byte> own(slots * size);
    part->read_page(page, slots, own);
    for (int i = 0; i < slots; ++i)
      std::copy_n(&own[i * size], size, &out[i * layout_.slot_bytes() + offset]);
    offset += size;
  }
}

void PairedBackend::write_page(PageId page, int slots, std::span<const std::byte> bytes) {
  std::size_t offset = 0;
  for (Backend* part : {model_.get(), head_.get()}) {
    const std::size_t size = part->layout().slot_bytes();
    std::vector<std::byte> own(slots * size);
    for (int i = 0; i < slots; ++i)
      std::copy_n(&bytes[i * layout_.slot_bytes() + offset], size, &own[i * size]);
    part->write_page(page, slots, own);
    offset += size;
  }
}

void PairedBackend::convert_f16_slot(const std::byte* in, std::byte* out) const {
  model_->convert_f16_slot(in, out);
  head_->convert_f16_slot(in + model_->f16_slot_bytes(), out + model_->layout().slot_bytes());
}

void PairedBackend::trim(const InUse& in_use) {
  model_->trim(in_use);
  head_->trim(in_use);
  state_features_.discard(in_use.states);
}

void PairedBackend::reserve_states(int count) {
  model_->reserve_states(count);
  state_features_.reserve(count);
}

void PairedBackend::read_state(StateId state, std::span<std::byte> out) const {
  const std::size_t own = model_->layout().state_bytes;
  model_->read_state(state, out.first(own));
  std::ranges::copy(std::as_bytes(features_of(state)), out.subspan(own).begin());
}

void PairedBackend::write_state(StateId state, std::span<const std::byte> bytes) {
  const std::size_t own = model_->layout().state_bytes;
  model_->write_state(state, bytes.first(own));
  std::ranges::copy(bytes.subspan(own), std::as_writable_bytes(features_of(state)).begin());
}

}  // namespace octavo::backend
