"""Grade and survival from radiomics: tables, feature selection and the DuelContextAttn DQN."""
