#pragma once

#include <functional>
#include <memory>

#include "formats/fields.h"
#include "model/load/description.h"
#include "model/load/rope.h"

// What the families share in reading a Hugging Face config.json.
namespace octavo::model {

class Config : public formats::Fields {
 public:
  Config(formats::Json json, std::string source);
  static Config of_optional_file(const std::filesystem::path& path);  // It is empty if there is no such file.

  // A copy in which `defaults` fill the keys that are absent or null.
  Config with_defaults(const formats::Json& defaults) const;
  Config section(std::string_view key) const;

  // A model that also reads pictures keeps the settings of its text model in text_config. In this copy they
  // override those of the top level.
  Config text_model() const;

  // These refuse a value that is not from 1 to `most`.
  int size(std::string_view key, int most = kMaxSize) const;
  int size_or(std::string_view key, std::int64_t otherwise, int most = kMaxSize) const;

  // A list with one of `allowed` for each of `layers`. It is empty if the key is absent.
  std::vector<std::string> layer_types(int layers, std::initializer_list<std::string_view> allowed,
                                       std::string_view key = "layer_types") const;

  // A finite number above 0.
  float factor_or(std::string_view key, double otherwise) const;

  bool is_set_to_null(std::string_view key) const { return json_->contains(key) && !has(key); }

 private:
  Config(const std::shared_ptr<const formats::Json>& json, std::string source);

  std::shared_ptr<const formats::Json> json_;
};

// Llama's architecture and tensor names, with the sizes and the RoPE that the config gives. A family starts
// from this, and changes what differs.
Description describe_decoder(const Config& config);

// The same with the given RoPE. The family must check the config's activation itself.
Description describe_decoder(const Config& config, const RopeSettings& rope);

void require_silu(const Config& config);

// The object with RoPE's settings: rope_scaling in older configs, and rope_parameters in newer ones.
formats::Fields rope_parameters(const Config& config);

// `theta` applies unless `parameters` has its own. Only the second accepts a partial_rotary_factor.
RopeSettings read_rope(const Config& config, const formats::Fields& parameters, double theta);
RopeSettings read_partial_rope(const Config& config, const formats::Fields& parameters, double theta);

// The RoPE of one type of layer, in a config that has rope_parameters by type. Its pairs span the whole head,
// and the first `share` of them rotate, unless the config has another partial_rotary_factor.
Rope read_rope_of(const Config& config, std::string_view layer_type, int head_size, double theta,
                  double share);

// Gives the config's sliding_window to the layers that layer_types names, or without that list to those for
// which `slides` is true. An absent size means 4,096, but a null one means no window.
void set_windows(
    const Config& config, ModelSpec& spec,
    const std::function<bool(int layer)>& slides = [](int) { return true; });

// Qwen's rule: with use_sliding_window, the layers from max_window_layers on have a window.
void set_upper_windows(const Config& config, ModelSpec& spec);

}  // namespace octavo::model
