#include "fuzz/fuzzing.h"
#include "model/model.h"
#include "text/chat/chat_template.h"

void fuzz(std::string_view input) {
  const std::filesystem::path path = as_file(input, "model.gguf");
  const octavo::model::Model model = octavo::model::load_model(path);
  std::vector<float> row(model.head.columns);
  octavo::formats::to_floats(model.head.type, model.head.row(model.head.rows - 1), row);
  const octavo::text::Tokenizer tokenizer(path);
  tokenizer.decode(octavo::text::ChatTemplate(path, {}).encode({{{"user", "Héllo 12"}}}, tokenizer));
}
