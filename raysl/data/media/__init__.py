"""Features of text and images: words, histograms and pretrained embeddings."""
