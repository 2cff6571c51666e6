"""What only the published presets need: wavelets, the Markov field and swarms."""
