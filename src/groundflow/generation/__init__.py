"""Models that write their click: questions, answer forms, grammars, guidance and endpoints."""
