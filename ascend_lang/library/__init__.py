"""Ready kernels. Each function compiles one for its sizes; the number of tokens stays dynamic."""

from ascend_lang.library.adamw import adamw
from ascend_lang.library.attention import attention, attention_state
from ascend_lang.library.cross_entropy import cross_entropy
from ascend_lang.library.dropout import dropout
from ascend_lang.library.gelu import gelu
from ascend_lang.library.layer_norm import layer_norm
from ascend_lang.library.masked_softmax import masked_softmax
from ascend_lang.library.matmul import matmul
from ascend_lang.library.merge_states import merge_states
from ascend_lang.library.microscaling import quantize_mxfp4, quantize_mxfp8
from ascend_lang.library.moe_gate import moe_gate
from ascend_lang.library.paged_decode import paged_decode
from ascend_lang.library.permute import permute
from ascend_lang.library.quantize import quantize_per_group, quantize_per_token
from ascend_lang.library.residual_rms_norm import residual_rms_norm
from ascend_lang.library.rms_norm import rms_norm
from ascend_lang.library.rms_norm_backward import rms_norm_backward
from ascend_lang.library.rope import rope
from ascend_lang.library.sample import sample
from ascend_lang.library.softmax import softmax
from ascend_lang.library.swiglu import swiglu
from ascend_lang.library.swiglu_backward import swiglu_backward
from ascend_lang.library.top_k import top_k
from ascend_lang.library.unpermute import unpermute
from ascend_lang.library.write_cache import write_cache

__all__ = [
    "adamw", "attention", "attention_state", "cross_entropy", "dropout", "gelu", "layer_norm",
    "masked_softmax", "matmul", "merge_states", "moe_gate", "paged_decode", "permute",
    "quantize_mxfp4", "quantize_mxfp8", "quantize_per_group", "quantize_per_token",
    "residual_rms_norm", "rms_norm", "rms_norm_backward", "rope", "sample", "softmax", "swiglu",
    "swiglu_backward", "top_k", "unpermute", "write_cache",
]  # fmt: skip
