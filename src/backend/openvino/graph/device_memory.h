#pragma once

#include <map>
#include <mutex>

#include "backend/openvino/api/core.h"
#include "backend/openvino/graph/port.h"
#include "backend/openvino/kv_pool.h"
#include "base/os/memory.h"

namespace octavo::openvino {

inline Type element_type(KvType type) { return type == KvType::f16 ? Type::f16 : Type::f32; }

// Allocates the tensors that the host and the device share.
//
// The plugins of the NPU and the GPU use their own host tensors in place. Any other memory the first imports
// before each call, and the second copies.
class DeviceMemory {
 public:
  DeviceMemory() = default;  // For ordinary memory.
  DeviceMemory(const Core& core, const Settings& settings);

  Tensor allocate(const TensorType& type);  // It is zeroed.

  // Zeroed memory that is committed as it is written, and goes back to the system with the tensor.
  static Tensor map(const TensorType& type);

  std::byte* add_kv_block(const KvBlock& block);  // As AllocateBlock.
  const Tensor& kv_block(Port port, KvType type) const { return kv_blocks_.at({port, type}); }

  void discard_mapped_kv();  // A device's own memory stays, since graphs are bound to it.

  // Any thread may call it at any time.
  std::size_t committed_kv_bytes() const;

 private:
  std::optional<Context> context_;
  std::map<std::pair<Port, KvType>, Tensor> kv_blocks_;
  mutable std::mutex committed_mutex_;  // For the next two.
  std::size_t device_kv_bytes_ = 0;
  std::vector<std::shared_ptr<base::LazyMemory>> mapped_kv_;
};

}  // namespace octavo::openvino
