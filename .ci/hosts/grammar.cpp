// Reads pairs of lines, a JSON Schema and a text, and prints for each whether a model behind
// llama.cpp could write that text under the schema's grammar.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

// llama.cpp's libraries export these, and its package has no header for them.
struct llama_vocab;
struct llama_grammar;
struct llama_grammar_element;
std::string json_schema_to_grammar(const nlohmann::ordered_json &schema, bool force_gbnf);
llama_grammar *llama_grammar_init_impl(const llama_vocab *vocab, const char *grammar, const char *root, bool lazy,
                                       const char **patterns, size_t pattern_count, const int *tokens, size_t token_count);
void llama_grammar_accept(llama_grammar *grammar, uint32_t character);
std::vector<std::vector<const llama_grammar_element *>> &llama_grammar_get_stacks(llama_grammar *grammar);
void llama_grammar_free_impl(llama_grammar *grammar);

static bool admits(const std::string &schema, const std::string &text) {
    const std::string rules = json_schema_to_grammar(nlohmann::ordered_json::parse(schema), true);
    llama_grammar *grammar = llama_grammar_init_impl(nullptr, rules.c_str(), "root", false, nullptr, 0, nullptr, 0);
    if (grammar == nullptr) {
        throw std::runtime_error("llama.cpp cannot read its grammar for " + schema);
    }
    // Text beyond ASCII stands only in strings, where a byte passes as its character would.
    for (const unsigned char byte : text) {
        llama_grammar_accept(grammar, byte);
    }
    const auto &stacks = llama_grammar_get_stacks(grammar);
    const bool complete = std::any_of(stacks.begin(), stacks.end(), [](const auto &stack) { return stack.empty(); });
    llama_grammar_free_impl(grammar);
    return complete;
}

int main() {
    std::string schema, text;
    while (std::getline(std::cin, schema) && std::getline(std::cin, text)) {
        std::cout << std::boolalpha << admits(schema, text) << '\n';
    }
}
