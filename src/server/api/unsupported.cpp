#include "server/api/unsupported.h"

#include <fmt/core.h>

namespace octavo::server::api {
namespace {

using IsNeutral = bool (*)(const Field&);

bool is_unset(const Field& field) { return field.is_blank(); }
bool is_true(const Field& field) { return field.json() == true; }
bool is_one(const Field& field) { return field.json() == 1; }
bool is_negative(const Field& field) { return field.json().is_number() && field.json() < 0; }
bool is_at_most_zero(const Field& field) { return field.is_blank() || is_negative(field); }
bool is_at_most_one(const Field& field) { return is_at_most_zero(field) || is_one(field); }
bool is_plain_format(const Field& field) {
  return field.is_blank() || field.json() == Json{{"type", "text"}};
}
// llama-server's own page, and others, send its default order, which is the same as sending none.
bool is_default_order(const Field& field) {
  Json usual{"penalties", "dry", "top_n_sigma", "top_k", "typ_p", "top_p", "min_p", "xtc", "temperature"};
  if (field.is_blank() || field.json() == usual) return true;
  usual.erase(2);
  return field.json() == usual;
}
bool is_never_neutral(const Field& /*field*/) { return false; }

void refuse_unread(Body& body, IsNeutral is_neutral, std::initializer_list<const char*> keys,
                   std::string_view remedy = "leave it out") {
  for (const char* key : keys) {
    // Reading an absent field would offer its name as the correction of a typo.
    if (body.has_read(key) || !body.peek(key)) continue;
    if (const Field field = body[key]; !is_neutral(field))
      field.refuse(fmt::format("is not supported here; {}", remedy));
  }
}

void refuse_media(Body& body) {
  refuse_unread(
      body, is_unset,
      {"image", "images", "image_url", "image_data", "audio", "audio_data", "video", "videos", "video_data",
       "multimodal_data", "multi_modal_data", "files", "attachments", "documents", "prompt_embeds"},
      "put text in the prompt");
}

void refuse_samplers(Body& body) {
  refuse_unread(body, is_one,
                {"typical", "tfs", "tfs_z", "length_penalty", "guidance_scale", "cfg_scale",
                 "encoder_repetition_penalty", "rep_pen"});
  refuse_unread(body, is_at_most_zero,
                {"top_a", "top_n_sigma", "top_nsigma", "nsigma", "top_h", "epsilon_cutoff", "eta_cutoff",
                 "penalty_alpha", "dynatemp_range", "dynamic_temperature", "smoothing_factor", "mirostat",
                 "mirostat_mode", "skew", "adaptive_target", "diversity_penalty", "use_beam_search"});
  refuse_unread(body, is_at_most_one, {"min_keep", "num_beams", "best_of"});
  refuse_unread(body, is_true, {"do_sample"}, "set temperature to 0");
  refuse_unread(body, is_default_order, {"samplers"});
  refuse_unread(body, is_unset,
                {"sampler_order", "sampler_priority", "logits_processors", "custom_logit_processor",
                 "vllm_xargs", "lora", "lora_path", "lora_request"});
  refuse_unread(body, is_unset, {"options", "sampling_params", "generation_config", "extra_body"},
                "give its fields at the top level");
}

void refuse_constraints(Body& body) {
  refuse_unread(body, is_unset,
                {"bad_words", "bad_words_ids", "banned_strings", "banned_tokens", "custom_token_bans",
                 "suppress_tokens", "allowed_token_ids", "force_words_ids", "sequence_bias", "ban_eos_token"},
                "use logit_bias");
  refuse_unread(body, is_unset,
                {"grammar_string", "guided_json", "guided_regex", "guided_choice", "guided_grammar",
                 "structured_outputs", "structural_tag", "regex", "ebnf", "format"},
                "give a JSON schema as the response's format");
  refuse_unread(body, is_at_most_zero,
                {"min_length", "stop_token_ids", "stop_regex", "include_stop_str_in_output", "no_stop_trim",
                 "n_indent", "t_max_predict_ms", "token_healing", "truncate_prompt_tokens", "chat_template",
                 "template", "raw", "n_probs", "prompt_logprobs"});
  refuse_unread(body, is_true, {"skip_special_tokens"});
  refuse_unread(body, is_negative,
                {"reasoning_budget", "thinking_budget", "thinking_budget_tokens", "thinking_token_budget"},
                "limit the whole answer, or turn thinking off");
}

// These are applied on some of the server's routes.
void refuse_fields_of_other_routes(Body& body) {
  constexpr std::string_view kRemedy = "use this API's own field for it, if it has one";
  refuse_unread(body, is_negative,
                {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict",
                 "num_predict"},
                kRemedy);
  refuse_unread(body, is_at_most_one, {"n", "n_cmpl", "num_return_sequences"}, kRemedy);
  refuse_unread(body, is_plain_format, {"response_format", "output_format"}, kRemedy);
  refuse_unread(
      body, is_unset,
      {"stop", "stop_sequences", "stopping_strings", "system", "system_prompt", "instructions", "messages",
       "input", "prompt", "suffix", "tools", "functions", "json_schema", "output_config", "echo", "logprobs",
       "top_logprobs", "continue_final_message", "previous_response_id"},
      kRemedy);
  refuse_unread(body, is_true, {"add_generation_prompt"}, kRemedy);
}

}  // namespace

void refuse_unread_generation_fields(Body& body) {
  refuse_media(body);
  refuse_samplers(body);
  refuse_constraints(body);
  refuse_fields_of_other_routes(body);
}

void refuse_unsupported_embedding_fields(Body& body) {
  refuse_media(body);
  refuse_unread(body, is_unset, {"instruction", "messages"}, "put the instruction before each text");
  refuse_unread(body, is_true, {"add_special_tokens"}, "send token ids");
  refuse_unread(body, is_never_neutral, {"output_dimension", "truncate_dim"}, "use dimensions");
  refuse_unread(body, is_never_neutral, {"normalize", "embd_normalize", "pooling"},
                "the model's files or --pooling decide that");
}

}  // namespace octavo::server::api
