#include "backend/openvino/api/core.h"

#include <array>
#include <sstream>
#include <utility>

namespace octavo::openvino {
namespace {

using c::api;

constexpr std::size_t kMaxProperties = 100;

std::string take_text(const char* text) {
  const std::unique_ptr<const char, void (*)(const char*)> owned(text, api().free);
  return text != nullptr ? text : "";
}

void check(c::Status status) {
  if (status == 0) return;
  std::istringstream lines(take_text(api().get_last_err_msg()));
  std::string cause;
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && !line.starts_with("Exception from ")) cause += (cause.empty() ? "" : " ") + line;
  }
  cause.erase(cause.find_last_not_of(". ") + 1);
  throw Failure(cause.empty() ? fmt::format("status {}", status) : cause);
}

// Calls a function whose last argument receives a new object.
template <class Object, class Function, class... Arguments>
std::shared_ptr<Object> create(void (*free)(Object*), Function* function, Arguments... arguments) {
  Object* object = nullptr;
  check(function(arguments..., &object));
  return {object, free};
}

c::Element element_of(const TensorType& type) {
  using enum c::Element;
  return std::array{f32, f16, i8, i4, i64, u8, boolean}[static_cast<int>(type.element)];
}

c::Shape shape_of(const TensorType& type) { return {std::ssize(type.shape), type.shape.data()}; }

Tensor from_handle(const std::shared_ptr<c::Tensor>& handle, const TensorType& type) {
  void* data = nullptr;
  check(api().tensor_data(handle.get(), &data));
  return {type, {handle, static_cast<std::byte*>(data)}, handle.get()};
}

std::shared_ptr<c::Tensor> to_handle(const Tensor& tensor) {
  if (tensor.handle != nullptr) return {tensor.data, tensor.handle};
  return create(api().tensor_free, api().tensor_create_from_host_ptr, element_of(tensor.type),
                shape_of(tensor.type), tensor.data.get());
}

// The C API would take this property's text for pointers to functions.
void require_text_property(const std::string& name) {
  if (name == "CACHE_ENCRYPTION_CALLBACKS") throw Failure(name + " cannot be given as text");
}

}  // namespace

Tensor allocate_in_openvino(const TensorType& type) {
  return from_handle(create(api().tensor_free, api().tensor_create, element_of(type), shape_of(type)), type);
}

std::optional<std::string> CompiledModel::property(const std::string& name) const {
  char* value = nullptr;
  if (api().compiled_model_get_property(handle.get(), name.c_str(), &value) != 0) return std::nullopt;
  return take_text(value);
}

Request::Request(CompiledModel model)
    : model_(std::move(model)),
      handle_(create(api().request_free, api().compiled_model_create_infer_request, model_.handle.get())) {}

void Request::set_input(std::size_t index, const Tensor& tensor) {
  check(api().request_set_input(handle_.get(), index, to_handle(tensor).get()));
}

void Request::set_output(std::size_t index, const Tensor& tensor) {
  check(api().request_set_output(handle_.get(), index, to_handle(tensor).get()));
}

Tensor Request::input(std::size_t index, const TensorType& type) const {
  return from_handle(create(api().tensor_free, api().request_get_input, handle_.get(), index), type);
}

Tensor Request::output(std::size_t index, const TensorType& type) const {
  return from_handle(create(api().tensor_free, api().request_get_output, handle_.get(), index), type);
}

void Request::infer() { check(api().request_infer(handle_.get())); }

std::vector<Request::NodeTime> Request::profile() const {
  c::Profile list{};
  check(api().request_get_profiling_info(handle_.get(), &list));
  const std::unique_ptr<c::Profile, void (*)(c::Profile*)> owned(&list, api().profiling_info_list_free);
  std::vector<NodeTime> times;
  for (const c::Profile::Node& node : std::span(list.nodes, list.count))
    times.push_back({node.name, node.type, static_cast<double>(node.real_microseconds) / 1000});
  return times;
}

Tensor Context::allocate_host_tensor(const TensorType& type) const {
  return from_handle(create(api().tensor_free, api().context_create_host_tensor, handle.get(),
                            element_of(type), shape_of(type)),
                     type);
}

Core::Core() : handle_(create(api().core_free, api().core_create)) {}

std::vector<std::string> Core::available_devices() const {
  c::Devices list{};
  check(api().core_get_available_devices(handle_.get(), &list));
  const std::unique_ptr<c::Devices, void (*)(c::Devices*)> owned(&list, api().available_devices_free);
  return {list.names, list.names + list.count};
}

std::string Core::property(const std::string& device, const std::string& name) const {
  char* value = nullptr;
  check(api().core_get_property(handle_.get(), device.c_str(), name.c_str(), &value));
  return take_text(value);
}

void Core::set_properties(const std::string& device, const Properties& properties) {
  for (const auto& [name, value] : properties) {
    require_text_property(name);
    check(api().core_set_property(handle_.get(), device.c_str(), name.c_str(), value.c_str()));
  }
}

Context Core::default_context(const std::string& device) const {
  return {create(api().context_free, api().core_get_default_context, handle_.get(), device.c_str())};
}

CompiledModel Core::compile(const std::string& xml, const Tensor& constants, const std::string& device,
                            const Properties& properties) {
  if (properties.size() > kMaxProperties)
    throw Failure(fmt::format("it has over {} properties", kMaxProperties));
  // The properties are variadic arguments, of which OpenVINO reads only the first `count`.
  std::array<const char*, 2 * kMaxProperties> texts{};
  std::size_t count = 0;
  for (const auto& [name, value] : properties) {
    require_text_property(name);
    texts[count++] = name.c_str();
    texts[count++] = value.c_str();
  }
  const std::shared_ptr<c::Model> model =
      create(api().model_free, api().core_read_model_from_memory_buffer, handle_.get(), xml.data(),
             xml.size(), to_handle(constants).get());
  const auto compile_with_texts = [&]<std::size_t... index>(c::CompiledModel * *result,
                                                            std::index_sequence<index...>) {
    return api().core_compile_model(handle_.get(), model.get(), device.c_str(), count, result,
                                    texts[index]...);
  };
  c::CompiledModel* compiled = nullptr;
  check(compile_with_texts(&compiled, std::make_index_sequence<2 * kMaxProperties>()));
  return {.handle = {compiled, api().compiled_model_free}};
}

}  // namespace octavo::openvino
