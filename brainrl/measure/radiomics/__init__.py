"""The 107 standard radiomics features, under pyradiomics' names and to its values."""
