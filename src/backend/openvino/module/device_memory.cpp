#include "backend/openvino/module/device_memory.h"

#include <cstring>

#include "backend/openvino/module/compiler.h"

namespace octavo::openvino {
namespace {

struct MappingAllocator {
  void* allocate(std::size_t bytes, std::size_t /*alignment*/) const {
    // A token touches every block of the KV cache, so huge pages would commit far more than a short prompt
    // needs.
    *memory = base::LazyMemory(bytes, base::LazyMemory::Pages::small);
    return memory->data();
  }
  static void deallocate(void* /*data*/, std::size_t /*bytes*/, std::size_t /*alignment*/) noexcept {}
  bool is_equal(const MappingAllocator& other) const { return memory == other.memory; }

  std::shared_ptr<base::LazyMemory> memory = std::make_shared<base::LazyMemory>();
};

}  // namespace

DeviceMemory::DeviceMemory(ov::Core& core, const Settings& settings) {
  for (const char* kind : {"NPU", "GPU"}) {
    for (const StageSettings* stage : {&settings.generate, &settings.prefill}) {
      if (!context_ && executing_device(*stage).starts_with(kind))
        context_ = core.get_default_context(executing_device(*stage));
    }
  }
}

ov::Tensor DeviceMemory::allocate(ov::element::Type type, const ov::Shape& shape) {
  try {
    ov::Tensor tensor = context_ ? context_->create_host_tensor(type, shape) : ov::Tensor(type, shape);
    std::memset(tensor.data(), 0, tensor.get_byte_size());
    return tensor;
  } catch (const ov::Exception& error) {
    fail(ErrorKind::out_of_memory,
         "the device has no memory left ({}); lower cache_memory, or use weights q4", cause_of(error));
  }
}

ov::Tensor DeviceMemory::map(ov::element::Type type, const ov::Shape& shape) {
  return {type, shape, MappingAllocator()};
}

std::byte* DeviceMemory::add_kv_block(const KvBlock& block) {
  const Port port{block.half == KvHalf::keys ? Port::past_keys : Port::past_values, block.layer, block.index};
  ov::Tensor& tensor = kv_blocks_[{port, block.type}];
  if (!tensor) {
    const ov::Shape shape(std::vector<std::size_t>(block.shape.begin(), block.shape.end()));
    const MappingAllocator mapping;
    tensor = context_ ? allocate(element_type(block.type), shape)
                      : ov::Tensor(element_type(block.type), shape, MappingAllocator(mapping));
    const std::lock_guard lock(committed_mutex_);
    device_kv_bytes_ += context_ ? tensor.get_byte_size() : 0;
    if (!context_) mapped_kv_.push_back(mapping.memory);
  }
  return static_cast<std::byte*>(tensor.data());
}

void DeviceMemory::discard_mapped_kv() {
  for (const auto& block : mapped_kv_) block->discard(0, block->size());
}

std::size_t DeviceMemory::committed_kv_bytes() const {
  std::unique_lock lock(committed_mutex_);
  std::size_t bytes = device_kv_bytes_;
  const auto blocks = mapped_kv_;
  lock.unlock();
  for (const auto& block : blocks) bytes += block->committed_bytes(0, block->size());
  return bytes;
}

}  // namespace octavo::openvino
