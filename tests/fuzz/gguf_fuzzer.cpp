#include "fuzz/fuzzing.h"
#include "model/model.h"
#include "text/chat/chat_template.h"

void fuzz(std::string_view input) {
  const std::filesystem::path path = as_file(input, "model.gguf");
  const octavo::model::Model model = octavo::model::load_model(path);
  const octavo::model::Matrix& lm_head = model.lm_head();
  std::vector<float> row(lm_head.columns);
  octavo::formats::to_floats(lm_head.type, lm_head.row(lm_head.rows - 1), row);
  const octavo::text::Tokenizer tokenizer(path);
  tokenizer.decode(octavo::text::ChatTemplate(path, {}).encode({{{"user", "Héllo 12"}}}, tokenizer));
}
