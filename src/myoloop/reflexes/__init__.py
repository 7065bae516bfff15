"""The reflexes (Kawaharazuka et al., III-A), one to a file, and the layer that switches and combines them."""
