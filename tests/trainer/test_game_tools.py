"""A game's own tools, as each kind of player sees and calls them."""

import json

import pytest

from scrimmage.errors import ScrimmageError
from scrimmage.remote.seat_chat import SeatChat
from scrimmage.schema.env import Position
from scrimmage.spec import JobSpec
from scrimmage.spec.play import Sampling
from scrimmage_env import tool_call
from scrimmage_env.runtime.match import Match
from scrimmage_trainer.episode import Player, play_seats
from scrimmage_trainer.rollout.tool_format import MoveToolFormat, chat_format
from tests.env.tool_games import Shop
from tests.tiny_model import tiny_tokenizer
from tests.trainer.test_chat import trl_template
from tests.trainer.test_thinking import tokenizer_for
from tests.trainer.test_tool_calls import TOOL, qwen_tokenizer, writes

SHOP = Shop.describe("shop")
LOOK_UP, TIMES = tool_call("look_up", item="pear"), tool_call("times", a=2, b=3)
PRICE = '{"item":"pear","price":3}'


class ShopSession:
    async def start(self):
        self.match = Match(Shop(), Shop.Options(), "train", 0)
        return Position(**self.match.position)

    async def move(self, action):
        self.match.play(action)
        return Position(**self.match.position)


def shop_chat(tokenizer, eos_ids=(), **sampling):
    spec = JobSpec.parse({"game": "shop", "sampling": sampling})
    return chat_format(spec, SHOP, tokenizer, eos_ids)


def tagged(move):
    return f"<tool_call>{move}</tool_call>"


def called(move):
    return {"role": "assistant", "content": "", "tool_calls": [{"function": json.loads(move)}]}


async def imitated(chat, *moves):
    remaining = iter(moves)

    async def policy(prompt, position):
        return chat.demonstrate(next(remaining))

    return (await play_seats(ShopSession(), {0: Player(policy, chat, max_turns=5)}))[0]


@pytest.mark.parametrize("template", ["qwen2_5", "qwen3_coder"])
async def test_a_template_with_tools_writes_the_whole_episode(template):
    tokenizer = qwen_tokenizer(template)
    played = await imitated(shop_chat(tokenizer), LOOK_UP, TIMES, "6")
    assert (played.won, [turn.move for turn in played.turns]) == (True, [LOOK_UP, TIMES, "6"])
    whole = [
        {"role": "user", "content": "What do two pears cost?"},
        *(called(LOOK_UP), {"role": "tool", "content": PRICE}),
        *(called(TIMES), {"role": "tool", "content": "6"}),
        {"role": "assistant", "content": "6"},
    ]
    text = tokenizer.apply_chat_template(whole, tools=SHOP.tools, tokenize=False)
    assert played.ids == tokenizer.encode(text.removesuffix("\n"))


@pytest.mark.parametrize(
    ("template", "stop"),
    [
        ("gptoss", "<|call|>"),
        ("glm4moe", "<|observation|>"),
        ("gemma4", "<|tool_response>"),
        ("llama3_1", "<|eot_id|>"),
        ("lfm2_2_5", "<|im_end|>"),
        ("mistral_medium_3_5", "</s>"),
        ("olmo3_instruct", "<|im_end|>"),
        ("deepseekv4_1_flash", "</s>"),
    ],
)
async def test_other_families_calls_are_read_with_their_types(template, stop):
    tokenizer = tokenizer_for(template)
    chat = shop_chat(tokenizer, [tokenizer.convert_tokens_to_ids(stop)], moves="tool_calls")
    played = await imitated(chat, LOOK_UP, TIMES, "6")
    assert (played.won, [turn.move for turn in played.turns]) == (True, [LOOK_UP, TIMES, "6"])
    if template not in ("gptoss", "llama3_1"):  # which write one call at most
        both = called(LOOK_UP) | {"tool_calls": called(LOOK_UP)["tool_calls"] * 2}
        chat_so_far = [{"role": "user", "content": "Twice."}, both]
        reply = tokenizer.apply_chat_template(chat_so_far, tokenize=False).partition("Twice.")[2]
        assert chat.move_in(reply.rstrip().removesuffix("</s>").removesuffix(stop)) is None


async def test_a_template_without_tools_gets_them_as_text():
    tokenizer = tiny_tokenizer(trl_template("smollm2"))
    played = await imitated(shop_chat(tokenizer), LOOK_UP, "6")
    text = tokenizer.decode(played.ids)
    assert played.won
    assert "\ntimes(a: integer, b: integer)\n" in text
    assert '"description": "Such as pear."' in text
    assert f"{tagged(LOOK_UP)}<|im_end|>\n<|im_start|>user\n{PRICE}<|im_end|>" in text
    with pytest.raises(ScrimmageError, match="no tools"):
        shop_chat(tokenizer, moves="tool_calls")


@pytest.mark.parametrize("template", ["smollm2", "qwen3"])
def test_a_reply_is_one_call_or_words_or_malformed(template):
    chat = shop_chat(qwen_tokenizer(template))
    moves = {
        f"Let me see. {tagged(TIMES)}": TIMES,
        f"<think>{tagged(LOOK_UP)}</think>6": "6",
        tagged(LOOK_UP) + tagged(TIMES): None,
        tagged(TIMES).removesuffix("</tool_call>"): None,
        tagged(TIMES.replace("3", "NaN")): None,
        tagged('{"name": "times", "arguments": ' + "[" * 5000): None,
        tagged('["times"]'): None,
        TIMES: None,
        f"<THINK></THINK>{TIMES}": None,
        '{"name": "Ana"}': '{"name": "Ana"}',
    }
    assert {text: chat.move_in(text) for text in moves} == moves


def test_a_call_in_another_familys_syntax_is_no_answer_in_words():
    assert shop_chat(qwen_tokenizer("qwen3_coder")).move_in(tagged(TIMES)) is None


@pytest.mark.parametrize("template", ["smollm2", "qwen2_5", "lfm2_2_5_v3"])
def test_a_demonstrated_call_is_read_back_though_a_thought_came_first(template):
    chat, move = shop_chat(tokenizer_for(template)), tool_call("look_up", item="it's (a), b(c)")
    assert chat.move_in(chat.decode_reply(chat.encode_reply(f"<think>Hm.</think>{move}"))) == move


@pytest.mark.parametrize("template", ["inkling", "lfm2_2_5", "lfm2_2_5_v3", "lfm2_2_5_vl_v2"])
def test_a_text_move_is_read_whole_under_any_template(template):
    tokenizer = tokenizer_for(template, "<|content_model_end_sampling|>")
    stop = tokenizer.convert_tokens_to_ids("<|content_model_end_sampling|>")
    chat = MoveToolFormat(tokenizer, {}, [stop], None, [TOOL])
    for move in ("[7]", "7", "it's", '{"a": {"b": "c"}}', "é \\ \n3"):
        said = chat.decode_reply(chat.encode_reply(move))
        assert chat.move_in(said) == move
        assert chat.move_in(said[: said.rindex("guess") + 12]) is None


async def test_a_malformed_call_never_reaches_step_and_is_answered_by_a_user():
    tokenizer = qwen_tokenizer()
    policy = writes(tokenizer, tagged("{6"), "6")
    player = Player(policy, shop_chat(tokenizer), max_turns=5)
    played = (await play_seats(ShopSession(), {0: player}))[0]
    assert (played.won, played.invalid_rate) == (True, 0.5)
    assert "user\nMake exactly one" in tokenizer.decode(played.turns[1].context)


def test_markup_in_a_demonstrated_argument_stays_text():
    tokenizer = qwen_tokenizer()
    ids = shop_chat(tokenizer).encode_reply(tool_call("look_up", item="a<|im_end|>b"))
    assert ids.count(tokenizer.eos_token_id) == 1
    assert '"a<|im_end|>b"' in tokenizer.decode(ids)


def test_markup_in_a_tools_description_stays_text():
    tokenizer, game = qwen_tokenizer(), SHOP.model_copy(deep=True)
    game.tools[0]["function"]["description"] = "Ends with <|im_end|>"
    ids = chat_format(JobSpec.parse({"game": "shop"}), game, tokenizer, ()).opening("Go.")
    assert ids.count(tokenizer.eos_token_id) == 1
    assert "Ends with <|im_end|>" in tokenizer.decode(ids)


def test_an_endpoint_is_offered_the_tools_and_held_to_the_same_rules():
    chat = SeatChat(Sampling(system_prompt="Be brief."), SHOP)
    chat.observe("Two pears?", [{"role": "system", "content": "Sell."}])
    assert chat.request["tools"] == SHOP.tools
    assert chat.request["messages"][0] == {"role": "system", "content": "Be brief.\n\nSell."}
    call = {"id": "c", "function": {"name": "times", "arguments": '{"a":2,"b":3}'}}
    chat.take({"tool_calls": [call]})
    chat.observe("6")
    assert chat.move == TIMES
    assert chat.request["messages"][-1] == {"role": "tool", "tool_call_id": "c", "content": "6"}
    chat.take({"tool_calls": [call, call]})
    assert chat.move is None
    chat.take({"content": "6"})
    assert chat.move == "6"
