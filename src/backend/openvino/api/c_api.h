#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/os/shared_library.h"

// The part of OpenVINO's C API that Octavo calls, without the prefix ov_. Unlike the C++ API it is the same
// for every compiler and release, so Octavo opens it at run time and needs none of its files to build.
namespace octavo::openvino::c {

struct Core;
struct Model;
struct CompiledModel;
struct Request;
struct Context;
struct Tensor;

using Status = int;  // 0 for success.

enum class Element { boolean = 1, f16 = 3, f32 = 4, i4 = 6, i8 = 7, i64 = 10, u8 = 16 };

struct Shape {
  std::int64_t rank;
  const std::int64_t* sizes;
};

struct Devices {
  char** names;
  std::size_t count;
};

struct Profile {
  struct Node {
    int status;
    std::int64_t real_microseconds, cpu_microseconds;
    const char *name, *kernel, *type;
  };

  Node* nodes;
  std::size_t count;
};

class Api {
  struct Symbol {
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }

    void* address;
  };

  Symbol find(const char* name) const;

  base::SharedLibrary library_;

 public:
  // It refuses a release that is too old.
  explicit Api(base::SharedLibrary library);

  std::string version;  // Such as "2026.4.1-22190-0123456789a-releases/2026/4".

  const char* (*get_last_err_msg)() = find("ov_get_last_err_msg");
  void (*free)(const char*) = find("ov_free");

  Status (*core_create)(Core**) = find("ov_core_create");
  void (*core_free)(Core*) = find("ov_core_free");
  Status (*core_get_available_devices)(const Core*, Devices*) = find("ov_core_get_available_devices");
  void (*available_devices_free)(Devices*) = find("ov_available_devices_free");
  Status (*core_get_property)(const Core*, const char* device, const char* name,
                              char** value) = find("ov_core_get_property");
  // A name and its value follow.
  Status (*core_set_property)(const Core*, const char* device, ...) = find("ov_core_set_property");
  Status (*core_get_default_context)(const Core*, const char* device,
                                     Context**) = find("ov_core_get_default_context");
  Status (*core_read_model_from_memory_buffer)(const Core*, const char* xml, std::size_t size,
                                               const Tensor* constants,
                                               Model**) = find("ov_core_read_model_from_memory_buffer");
  void (*model_free)(Model*) = find("ov_model_free");
  // `count` texts follow, which are names and values in turn.
  Status (*core_compile_model)(const Core*, const Model*, const char* device, std::size_t count,
                               CompiledModel**, ...) = find("ov_core_compile_model");

  Status (*compiled_model_get_property)(const CompiledModel*, const char* name,
                                        char** value) = find("ov_compiled_model_get_property");
  Status (*compiled_model_create_infer_request)(const CompiledModel*,
                                                Request**) = find("ov_compiled_model_create_infer_request");
  void (*compiled_model_free)(CompiledModel*) = find("ov_compiled_model_free");

  Status (*request_set_input)(Request*, std::size_t index,
                              const Tensor*) = find("ov_infer_request_set_input_tensor_by_index");
  Status (*request_set_output)(Request*, std::size_t index,
                               const Tensor*) = find("ov_infer_request_set_output_tensor_by_index");
  Status (*request_get_input)(const Request*, std::size_t index,
                              Tensor**) = find("ov_infer_request_get_input_tensor_by_index");
  Status (*request_get_output)(const Request*, std::size_t index,
                               Tensor**) = find("ov_infer_request_get_output_tensor_by_index");
  Status (*request_infer)(Request*) = find("ov_infer_request_infer");
  Status (*request_get_profiling_info)(const Request*,
                                       Profile*) = find("ov_infer_request_get_profiling_info");
  void (*profiling_info_list_free)(Profile*) = find("ov_profiling_info_list_free");
  void (*request_free)(Request*) = find("ov_infer_request_free");

  Status (*context_create_host_tensor)(const Context*, Element, Shape,
                                       Tensor**) = find("ov_remote_context_create_host_tensor");
  void (*context_free)(Context*) = find("ov_remote_context_free");

  Status (*tensor_create)(Element, Shape, Tensor**) = find("ov_tensor_create");
  Status (*tensor_create_from_host_ptr)(Element, Shape, void* data,
                                        Tensor**) = find("ov_tensor_create_from_host_ptr");
  Status (*tensor_data)(const Tensor*, void** data) = find("ov_tensor_data");
  void (*tensor_free)(Tensor*) = find("ov_tensor_free");

  // Calls ov::CompiledModel::release_memory, which the C API lacks. In an unknown release it does nothing.
  void release_memory(const CompiledModel* model) const;

 private:
  void (*release_memory_)(void* model) = nullptr;
};

// Opens OpenVINO at the first call, or says how to install it. docs/openvino.md lists where it looks.
const Api& api();

}  // namespace octavo::openvino::c
