"""The critic's text backbone: a Hugging Face decoder that scores candidates and generates nothing."""
