#include <numeric>

#include "formats/safetensors.h"
#include "fuzz/fuzzing.h"

void fuzz(std::string_view input) {
  as_file(input, "model.safetensors");
  const octavo::formats::Safetensors files(".");
  for (const std::string_view name : files.tensor_names()) {
    const octavo::formats::Tensor tensor = files.tensor(name).value();
    std::vector<float> values(
        std::accumulate(tensor.shape.begin(), tensor.shape.end(), std::size_t{1}, std::multiplies()));
    if (!values.empty()) octavo::formats::to_floats(tensor.type, tensor.data.data(), values);
  }
}
