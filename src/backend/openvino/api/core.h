#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "backend/openvino/api/c_api.h"
#include "backend/openvino/api/tensor.h"
#include "backend/openvino/settings.h"
#include "base/fail.h"

// OpenVINO's objects, over its C API. Copies of each share the object.
namespace octavo::openvino {

// OpenVINO's message on one line, without the list of its own source files.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Work>
auto translating_errors(const Work& work) {
  try {
    return work();
  } catch (const Failure& error) {
    fail(ErrorKind::internal, "OpenVINO failed: {}; try another device, or backend cpu", error.what());
  }
}

// Memory that OpenVINO frees, once neither it nor the caller needs it. It is not zeroed.
Tensor allocate_in_openvino(const TensorType& type);

struct CompiledModel {
  explicit operator bool() const { return handle != nullptr; }

  std::optional<std::string> property(const std::string& name) const;  // Nothing if it does not report it.
  void free_workspace() const { c::api().release_memory(handle.get()); }

  std::vector<Tensor> constants;  // Those that it reads in place.
  std::shared_ptr<c::CompiledModel> handle;
};

class Request {
 public:
  struct NodeTime {
    std::string name, type;
    double milliseconds;
  };

  explicit Request(CompiledModel model);

  const CompiledModel& model() const { return model_; }

  // The tensor's memory must last for as long as the request runs with it.
  void set_input(std::size_t index, const Tensor& tensor);
  void set_output(std::size_t index, const Tensor& tensor);

  // The request's own memory, for a port that has not been set.
  Tensor input(std::size_t index, const TensorType& type) const;
  Tensor output(std::size_t index, const TensorType& type) const;

  void infer();
  std::vector<NodeTime> profile() const;

 private:
  CompiledModel model_;
  std::shared_ptr<c::Request> handle_;
};

// A device's allocator.
struct Context {
  Tensor allocate_host_tensor(const TensorType& type) const;  // It is not zeroed.

  std::shared_ptr<c::Context> handle;
};

class Core {
 public:
  Core();

  std::vector<std::string> available_devices() const;
  std::string property(const std::string& device, const std::string& name) const;
  void set_properties(const std::string& device, const Properties& properties);
  Context default_context(const std::string& device) const;

  // `xml` is a graph in IR. The result keeps `constants` alive only if OpenVINO has allocated them.
  CompiledModel compile(const std::string& xml, const Tensor& constants, const std::string& device,
                        const Properties& properties);

 private:
  std::shared_ptr<c::Core> handle_;
};

}  // namespace octavo::openvino
