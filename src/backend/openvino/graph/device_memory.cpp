#include "backend/openvino/graph/device_memory.h"

#include <algorithm>

namespace octavo::openvino {
namespace {

Tensor tensor_in(const std::shared_ptr<base::LazyMemory>& memory, const TensorType& type) {
  return {type, {memory, memory->data()}};
}

// A token touches every block of the KV cache, so huge pages would commit far more than a short prompt needs.
std::shared_ptr<base::LazyMemory> map_small_pages(const TensorType& type) {
  return std::make_shared<base::LazyMemory>(type.byte_size(), base::LazyMemory::Pages::small);
}

}  // namespace

DeviceMemory::DeviceMemory(const Core& core, const Settings& settings) {
  for (const char* kind : {"NPU", "GPU"}) {
    for (const StageSettings* stage : {&settings.generate, &settings.prefill}) {
      if (!context_ && executing_device(*stage).starts_with(kind))
        context_ = core.default_context(executing_device(*stage));
    }
  }
}

Tensor DeviceMemory::allocate(const TensorType& type) {
  if (!context_) return map(type);
  try {
    Tensor tensor = context_->allocate_host_tensor(type);
    std::ranges::fill(tensor.bytes(), std::byte{0});
    return tensor;
  } catch (const Failure& error) {
    fail(ErrorKind::out_of_memory,
         "the device has no memory left ({}); lower cache_memory, or use weights q4", error.what());
  }
}

Tensor DeviceMemory::map(const TensorType& type) { return tensor_in(map_small_pages(type), type); }

std::byte* DeviceMemory::add_kv_block(const KvBlock& block) {
  const Port port{block.half == KvHalf::keys ? Port::past_keys : Port::past_values, block.layer, block.index};
  Tensor& tensor = kv_blocks_[{port, block.type}];
  if (!tensor) {
    const TensorType type{element_type(block.type), block.shape};
    const auto mapped = context_ ? nullptr : map_small_pages(type);
    tensor = mapped ? tensor_in(mapped, type) : allocate(type);
    const std::lock_guard lock(committed_mutex_);
    device_kv_bytes_ += mapped ? 0 : type.byte_size();
    if (mapped) mapped_kv_.push_back(mapped);
  }
  return tensor.data.get();
}

void DeviceMemory::discard_mapped_kv() {
  for (const auto& block : mapped_kv_) block->discard(0, block->size());
}

std::size_t DeviceMemory::committed_kv_bytes() const {
  std::unique_lock lock(committed_mutex_);
  std::size_t bytes = device_kv_bytes_;
  const auto blocks = mapped_kv_;
  lock.unlock();
  for (const auto& block : blocks) bytes += block->resident_bytes();
  return bytes;
}

}  // namespace octavo::openvino
