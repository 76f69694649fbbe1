/* For each head, the state S is a DIM by DIM matrix that starts at zero. For each token:
 *
 *     S = diag(alpha) S
 *     S = S + beta k (v - S^T k)^T
 *     out = S^T q
 *
 * q and k have length 1, each alpha is from 0.9 to 1, and beta is from 0 to 1.
 */
enum { HEADS = 8, TOKENS = 256, DIM = 128 };

typedef struct {
    float q[DIM], k[DIM], v[DIM], alpha[DIM], beta, unused[15];
} Token;

enum { BLOCK = 64 };

/* Columns of the state are independent, so a block of them stays in the cache for every token,
 * and one pass over it both finishes a token and begins the next. */
void decode(const Token in[HEADS][TOKENS], float out[HEADS][TOKENS][DIM]) {
    for (int head = 0; head < HEADS; head++) {
        for (int first = 0; first < DIM; first += BLOCK) {
            _Alignas(64) float state[DIM][BLOCK] = {0};
            float recalled[BLOCK] = {0};
            for (int t = 0; t < TOKENS; t++) {
                const Token *token = &in[head][t], *next = token + (t + 1 < TOKENS);
                float change[BLOCK], result[BLOCK] = {0};
                for (int j = 0; j < BLOCK; j++) {
                    change[j] = token->beta * (token->v[first + j] - recalled[j]);
                    recalled[j] = 0;
                }
                for (int i = 0; i < DIM; i++) {
                    float k = token->k[i], q = token->q[i];
                    float alpha = next->alpha[i], next_k = next->k[i];
                    for (int j = 0; j < BLOCK; j++) {
                        float value = state[i][j] + k * change[j];
                        result[j] += value * q;
                        state[i][j] = value *= alpha;
                        recalled[j] += value * next_k;
                    }
                }
                for (int j = 0; j < BLOCK; j++) out[head][t][first + j] = result[j];
            }
        }
    }
}
