"""The network as it is trained: a small BERT with three heads, and a bag of word pieces for entities."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from embedstore.models.builtin.tokens import DIMENSIONS, FIELDS, SHAPES, TYPES

BASE = "sentence-transformers/all-MiniLM-L6-v2"
_OWN_WIDTH, _HIDDEN = 64, 640


class EntityNetwork(nn.Module):
    """Each field is a weighted mean of its pieces, so an entity's vector costs little more than tokenising it."""

    words: Tensor

    def __init__(self, words: Tensor, projection: Tensor) -> None:
        super().__init__()
        width = words.shape[1] + _OWN_WIDTH
        self.register_buffer("words", words / words.norm(dim=1).mean(), persistent=False)
        self.own = nn.Parameter(torch.zeros(len(words), _OWN_WIDTH))
        self.importance = nn.Parameter(torch.zeros(len(words)))
        self.hidden, self.out = nn.Linear(FIELDS * width, _HIDDEN), nn.Linear(_HIDDEN, DIMENSIONS)
        self.direct = nn.Linear(FIELDS * width, DIMENSIONS, bias=False)
        with torch.no_grad():
            self.direct.weight.copy_(functional.pad(projection, (0, _OWN_WIDTH)).repeat(1, FIELDS))
            self.hidden.weight.normal_(0, 0.5)

    def fields(self, pieces: Tensor, offsets: Tensor) -> Tensor:
        weights = self.importance[pieces].exp()
        bags = [
            functional.embedding_bag(pieces, table, offsets, mode="sum", per_sample_weights=weights)
            for table in (self.words, self.own)
        ]
        return functional.normalize(torch.cat(bags, 1)).view(-1, FIELDS, sum(bag.shape[1] for bag in bags))

    def forward(self, fields: Tensor) -> Tensor:
        flat = fields.flatten(1)
        return functional.normalize((self.direct(flat) + self.out(self.hidden(flat).relu()) / 4).float())


class Network(nn.Module):
    def __init__(self) -> None:
        import transformers

        super().__init__()
        self.bert = transformers.BertModel.from_pretrained(
            BASE,
            add_pooling_layer=False,
            hidden_dropout_prob=0,
            attention_probs_dropout_prob=0,
            attn_implementation="eager",  # its backward pass is much the faster on a CPU
        )
        embeddings, width = self.bert.embeddings, self.bert.config.hidden_size
        embeddings.word_embeddings.requires_grad_(False)
        shapes = embeddings.token_type_embeddings.weight[0].detach().repeat(SHAPES, 1)
        embeddings.token_type_embeddings = nn.Embedding.from_pretrained(shapes, freeze=False)
        self.bert.config.type_vocab_size = SHAPES
        self.tags, self.types = nn.Linear(width, 3), nn.Linear(width, len(TYPES))
        self.vector = nn.Linear(width, DIMENSIONS)
        nn.init.orthogonal_(self.vector.weight)
        words = embeddings.word_embeddings.weight.detach()
        self.entities = EntityNetwork(words - words.mean(0), self.vector.weight.detach())
        self.none = nn.Parameter(torch.tensor(0.3))  # the cosine that a candidate has to beat

    def forward(self, ids: Tensor, shapes: Tensor, is_piece: Tensor) -> Tensor:
        states: Tensor = self.bert(input_ids=ids, token_type_ids=shapes, attention_mask=is_piece)[0]
        return states
