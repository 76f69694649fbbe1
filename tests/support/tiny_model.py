"""A random-weight model of Qwen3.5's hybrid architecture that llama-server loads in a moment.

Each byte of text is one token. Left to itself the model writes printable ASCII, and now and then
ends its turn; a grammar can force any other reply, but llama-server takes none beside tools.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

TRAINED_CONTEXT = 32_768

# As in Qwen3.5, a reply starts inside <think>, and a user message drops all earlier reasoning.
TEMPLATE = r"""
{%- set last = namespace(user=-1) %}
{%- for message in messages %}
  {%- if message.role == 'user' %}{% set last.user = loop.index0 %}{% endif %}
{%- endfor %}
{%- if tools or messages[0].role == 'system' %}
  {{- '<|im_start|>system\n' }}
  {%- if tools %}
    {{- '<tools>\n' }}
    {%- for tool in tools %}{{ tool | tojson }}{{ '\n' }}{% endfor %}
    {{- '</tools>\n\n' }}
  {%- endif %}
  {%- if messages[0].role == 'system' %}{{ messages[0].content | trim }}{% endif %}
  {{- '<|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}
  {%- set text = (message.content or '') | trim %}
  {%- if message.role == 'user' %}
    {{- '<|im_start|>user\n' + text + '<|im_end|>\n' }}
  {%- elif message.role == 'assistant' %}
    {{- '<|im_start|>assistant\n' }}
    {%- if loop.index0 > last.user %}
      {{- '<think>\n' + ((message.reasoning_content or '') | trim) + '\n</think>\n\n' }}
    {%- endif %}
    {{- text }}
    {%- for call in message.tool_calls or [] %}
      {%- if not loop.first %}{{ '\n' }}{% elif text %}{{ '\n\n' }}{% endif %}
      {{- '<tool_call>\n<function=' + call.function.name + '>\n' }}
      {%- for name, value in call.function.arguments | items %}
        {{- '<parameter=' + name + '>\n' }}
        {{- value if value is string else value | tojson }}
        {{- '\n</parameter>\n' }}
      {%- endfor %}
      {{- '</function>\n</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
  {%- elif message.role == 'tool' %}
    {%- if loop.first or loop.previtem.role != 'tool' %}{{ '<|im_start|>user' }}{% endif %}
    {{- '\n<tool_response>\n' + text + '\n</tool_response>' }}
    {%- if loop.last or loop.nextitem.role != 'tool' %}{{ '<|im_end|>\n' }}{% endif %}
  {%- elif not loop.first %}
    {{- raise_exception('Only the first message may be a system message.') }}
  {%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n<think>\n' }}
  {%- if enable_thinking is defined and not enable_thinking %}{{ '\n</think>\n\n' }}{% endif %}
{%- endif %}
""".strip()


@dataclass(frozen=True)
class Dimensions:
    """Of a model of Qwen3.5's architecture. Every fourth layer has attention."""

    trained_context: int
    vocabulary: int
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head: int
    rope_sections: tuple[int, int, int, int]
    state: int
    key_heads: int
    value_heads: int
    kernel: int = 4

    @property
    def inner(self) -> int:
        return self.state * self.value_heads


_START, _END = 256, 257
_TINY = Dimensions(
    trained_context=TRAINED_CONTEXT,
    vocabulary=258,
    layers=4,
    width=64,
    feed_forward=128,
    heads=2,
    kv_heads=1,
    head=32,
    rope_sections=(3, 3, 2, 0),
    state=32,
    key_heads=2,
    value_heads=4,
)


def write_tiny_hybrid(path: Path, template: str = TEMPLATE) -> Path:
    """Writes the same file of about 1 MB every time."""
    writer = gguf.GGUFWriter(path, "qwen35")
    writer.add_name("tiny-hybrid")
    describe_model(writer, _TINY)
    _describe_tokenizer(writer)
    writer.add_chat_template(template)
    for name, values in _weights(np.random.default_rng(0)).items():
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def describe_model(writer: gguf.GGUFWriter, size: Dimensions) -> None:
    writer.add_context_length(size.trained_context)
    writer.add_block_count(size.layers)
    writer.add_embedding_length(size.width)
    writer.add_feed_forward_length(size.feed_forward)
    writer.add_head_count(size.heads)
    writer.add_head_count_kv(size.kv_heads)
    writer.add_key_length(size.head)
    writer.add_value_length(size.head)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(1e6)
    writer.add_rope_dimension_count(2 * sum(size.rope_sections))
    writer.add_rope_dimension_sections(size.rope_sections)
    writer.add_uint32("qwen35.full_attention_interval", 4)
    writer.add_ssm_conv_kernel(size.kernel)
    writer.add_ssm_state_size(size.state)
    writer.add_ssm_group_count(size.key_heads)
    writer.add_ssm_time_step_rank(size.value_heads)
    writer.add_ssm_inner_size(size.inner)


def _describe_tokenizer(writer: gguf.GGUFWriter) -> None:
    letters = bytes_to_unicode()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list([*(letters[byte] for byte in range(256)), "<|im_start|>", "<|im_end|>"])
    writer.add_token_types([gguf.TokenType.NORMAL] * 256 + [gguf.TokenType.CONTROL] * 2)
    # llama.cpp demands a merge, and UTF-8 never holds these two bytes.
    writer.add_token_merges([f"{letters[0xFE]} {letters[0xFF]}"])
    writer.add_bos_token_id(_START)
    writer.add_eos_token_id(_END)
    writer.add_add_bos_token(False)


def _weights(random: np.random.Generator) -> dict[str, np.ndarray]:
    """The architecture has few biases, so channel 0 of the residual stream is held constant."""

    def reads(rows: int, columns: int = _TINY.width) -> np.ndarray:
        return random.normal(0, columns**-0.5, (rows, columns))

    def writes(columns: int) -> np.ndarray:
        return np.vstack([np.zeros(columns), reads(_TINY.width - 1, columns)])

    embedding = random.normal(size=(_TINY.vocabulary, _TINY.width))
    output = reads(_TINY.vocabulary)
    embedding[:, 0] = 4
    output[:, 0] = -15
    output[[*range(32, 127), _END], 0] = 0
    return {
        "token_embd.weight": embedding,
        "output.weight": output,
        "output_norm.weight": np.ones(_TINY.width),
        **layer_tensors(_TINY, random, reads, writes),
    }


def layer_tensors(
    size: Dimensions, random: np.random.Generator, reads: Callable, writes: Callable
) -> dict:
    """The large matrices are the caller's to make.

    `reads(rows)` makes one that reads the residual stream; `writes(columns)`, one that adds to it.
    """

    def small(rows: int, columns: int = size.width) -> np.ndarray:
        return random.normal(0, columns**-0.5, (rows, columns))

    tensors, convolved = {}, 2 * size.state * size.key_heads + size.inner
    for layer in range(size.layers):
        parts = {
            "attn_norm.weight": np.ones(size.width),
            "post_attention_norm.weight": np.ones(size.width),
            "ffn_gate.weight": reads(size.feed_forward),
            "ffn_up.weight": reads(size.feed_forward),
            "ffn_down.weight": writes(size.feed_forward),
        }
        if layer % 4 == 3:
            parts |= {
                "attn_q.weight": reads(2 * size.heads * size.head),
                "attn_k.weight": reads(size.kv_heads * size.head),
                "attn_v.weight": reads(size.kv_heads * size.head),
                "attn_output.weight": writes(size.heads * size.head),
                "attn_q_norm.weight": np.ones(size.head),
                "attn_k_norm.weight": np.ones(size.head),
            }
        else:
            # Heads that overwrite and decay ever more slowly remember for thousands of tokens,
            # so that a stale recurrent state shows in the logprobs.
            overwriting = small(size.value_heads)
            overwriting[:, 0] = np.linspace(0, -3, size.value_heads)
            parts |= {
                "attn_qkv.weight": reads(convolved),
                "attn_gate.weight": reads(size.inner),
                "ssm_conv1d.weight": small(convolved, size.kernel),
                "ssm_dt.bias": np.zeros(size.value_heads),
                "ssm_a": -np.logspace(-1, -5, size.value_heads),
                "ssm_alpha.weight": small(size.value_heads),
                "ssm_beta.weight": overwriting,
                "ssm_norm.weight": np.ones(size.state),
                "ssm_out.weight": writes(size.inner),
            }
        tensors |= {f"blk.{layer}.{name}": values for name, values in parts.items()}
    return tensors
