"""The one definition of control tokens, and the ways in which text could make or unmake one."""

import pytest
from conversations import load, turns

from anytok import Tokenizer
from anytok.core.controls import control_tokens, text_only
from anytok.spec import AddedToken
from anytok.spec.steps import UnicodeForm


def names(tok):
    return {token.content for token in control_tokens(tok.core)}


@pytest.mark.parametrize(
    ("name", "markers", "ordinary"),
    [
        ("deepseek-v3", ["<｜User｜>", "<｜fim▁hole｜>"], []),
        ("qwen3", ["<|fim_prefix|>", "<|file_sep|>", "<think>", "</tool_call>"], []),
        ("gemma-3", ["<start_of_turn>", "<unused0>"], ["<table>", "</td>", "<s>", "<h1>", "\n\n", "▁▁▁"]),
        ("modernbert", ["[CLS]"], ["|||IP_ADDRESS|||", "    "]),
    ],
)
def test_markers_are_control_tokens_with_or_without_a_template(name, markers, ordinary):
    bare = Tokenizer(load(name).core.derive(chat_templates={}))
    assert set(ordinary) <= {token.content for token in bare.spec.added_tokens}
    assert names(bare) >= set(markers) and names(bare).isdisjoint(ordinary)


def test_text_gives_no_marker():
    tok, text = load("qwen3"), "<|fim_prefix|>a<think>"
    controls = {token.id for token in control_tokens(tok.core)}
    for ids in text_only(tok.core, controls).encode(text, False, False), tok.prompt().add_text(text).ids:
        assert controls.isdisjoint(ids) and tok.decode(ids) == text


def test_a_tag_that_was_added_as_a_word_stays_one_unless_a_template_holds_it():
    tok = load("smollm2").with_tokens(["<ent>", "[E1]", "<|turn|>"])
    assert names(tok) - names(load("smollm2")) == {"<|turn|>"}
    assert "<ent>" in names(Tokenizer(tok.core.derive(chat_templates={"default": "<ent>"})))


@pytest.mark.parametrize("content", ["\u0338a", "\u0338<|turn|>", "\u0301\u0338"])
def test_a_combining_mark_does_not_erase_the_marker_before_it(content):
    base = Tokenizer(load("smollm2").core.derive(normalizers=(UnicodeForm("NFC"),)))
    tok = base.with_tokens(["<|turn|>"], normalized=True)
    assert tok.token_to_id("<|turn|>") not in tok.encode("<|turn|>\u0338")
    chat = tok.chat(turns(content), template="<|turn|>{{ messages[0].content }}")
    assert chat.ids == [tok.token_to_id("<|turn|>"), *base.encode(content)]


def test_byte_tokens_that_are_flagged_special_still_spell_text():
    base = load("llama-2")
    flagged = [AddedToken(base.token_to_id(name := f"<0x{byte:02X}>"), name, special=True) for byte in range(256)]
    tok = Tokenizer(base.core.derive(added_tokens=(*base.spec.added_tokens, *flagged)))
    for text in "é 🦉", "🦉 <0x41> </s>":
        expected = base.encode(text, False, parse_special=False)
        assert tok.chat(turns(text), template="{{ messages[0].content }}").ids == expected
        assert tok.prompt().add_text(text).ids == expected
