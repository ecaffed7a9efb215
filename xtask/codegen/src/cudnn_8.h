// The older calls for recurrent networks, which cuDNN 9 dropped. cuDNN 8's own headers come only
// with all of its libraries.
#include <cudnn.h>

typedef struct cudnnPersistentRNNPlan *cudnnPersistentRNNPlan_t;

#define RNN cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc
#define IN(name) cudnnTensorDescriptor_t name##Desc, const void *name
#define OUT(name) cudnnTensorDescriptor_t name##Desc, void *name
#define STEPS_IN(name) const cudnnTensorDescriptor_t *name##Desc, const void *name
#define STEPS_OUT(name) const cudnnTensorDescriptor_t *name##Desc, void *name
#define DATA_IN(name) cudnnRNNDataDescriptor_t name##Desc, const void *name
#define DATA_OUT(name) cudnnRNNDataDescriptor_t name##Desc, void *name
#define WEIGHTS cudnnFilterDescriptor_t wDesc, const void *w
#define GRADIENT cudnnFilterDescriptor_t dwDesc, void *dw
#define WORK void *workSpace, size_t workSpaceSizeInBytes
#define RESERVE void *reserveSpace, size_t reserveSpaceSizeInBytes
#define SETTINGS(p) int p hiddenSize, int p numLayers, cudnnDropoutDescriptor_t p dropoutDesc, \
    cudnnRNNInputMode_t p inputMode, cudnnDirectionMode_t p direction, cudnnRNNMode_t p cellMode, \
    cudnnRNNAlgo_t p algo, cudnnDataType_t p mathPrec
#define CLIP(p) cudnnRNNClipMode_t p clipMode, cudnnNanPropagation_t p clipNanOpt, \
    double p lclip, double p rclip
#define SIZE int seqLength, const cudnnTensorDescriptor_t *xDesc, size_t *sizeInBytes
#define PART int pseudoLayer, cudnnTensorDescriptor_t xDesc, WEIGHTS, int linLayerID, \
    cudnnFilterDescriptor_t partDesc, void **part
#define FORWARD int seqLength, STEPS_IN(x), IN(hx), IN(cx), WEIGHTS, STEPS_OUT(y), OUT(hy), OUT(cy)
#define FORWARD_EX DATA_IN(x), IN(hx), IN(cx), WEIGHTS, DATA_OUT(y), OUT(hy), OUT(cy), \
    DATA_IN(k), DATA_OUT(c), DATA_OUT(i), DATA_OUT(q)

cudnnStatus_t cudnnSetRNNDescriptor_v6(RNN, SETTINGS());
cudnnStatus_t cudnnGetRNNDescriptor_v6(RNN, SETTINGS(*));
cudnnStatus_t cudnnRNNSetClip(RNN, CLIP());
cudnnStatus_t cudnnRNNGetClip(RNN, CLIP(*));
cudnnStatus_t cudnnSetRNNProjectionLayers(RNN, int recProjSize, int outProjSize);
cudnnStatus_t cudnnGetRNNProjectionLayers(RNN, int *recProjSize, int *outProjSize);
cudnnStatus_t cudnnSetRNNMatrixMathType(cudnnRNNDescriptor_t rnnDesc, cudnnMathType_t mType);
cudnnStatus_t cudnnGetRNNMatrixMathType(cudnnRNNDescriptor_t rnnDesc, cudnnMathType_t *mType);
cudnnStatus_t cudnnSetRNNBiasMode(cudnnRNNDescriptor_t rnnDesc, cudnnRNNBiasMode_t biasMode);
cudnnStatus_t cudnnGetRNNBiasMode(cudnnRNNDescriptor_t rnnDesc, cudnnRNNBiasMode_t *biasMode);
cudnnStatus_t cudnnSetRNNPaddingMode(cudnnRNNDescriptor_t rnnDesc, unsigned paddingMode);
cudnnStatus_t cudnnGetRNNPaddingMode(cudnnRNNDescriptor_t rnnDesc, unsigned *paddingMode);
cudnnStatus_t cudnnCreatePersistentRNNPlan(
    cudnnRNNDescriptor_t rnnDesc, int minibatch, cudnnDataType_t dataType,
    cudnnPersistentRNNPlan_t *plan);
cudnnStatus_t cudnnDestroyPersistentRNNPlan(cudnnPersistentRNNPlan_t plan);
cudnnStatus_t cudnnSetPersistentRNNPlan(
    cudnnRNNDescriptor_t rnnDesc, cudnnPersistentRNNPlan_t plan);
cudnnStatus_t cudnnGetRNNWorkspaceSize(RNN, SIZE);
cudnnStatus_t cudnnGetRNNTrainingReserveSize(RNN, SIZE);
cudnnStatus_t cudnnGetRNNParamsSize(
    RNN, cudnnTensorDescriptor_t xDesc, size_t *sizeInBytes, cudnnDataType_t dataType);
cudnnStatus_t cudnnGetRNNLinLayerMatrixParams(RNN, PART);
cudnnStatus_t cudnnGetRNNLinLayerBiasParams(RNN, PART);
cudnnStatus_t cudnnRNNForwardInference(RNN, FORWARD, WORK);
cudnnStatus_t cudnnRNNForwardTraining(RNN, FORWARD, WORK, RESERVE);
cudnnStatus_t cudnnRNNForwardInferenceEx(RNN, FORWARD_EX, WORK);
cudnnStatus_t cudnnRNNForwardTrainingEx(RNN, FORWARD_EX, WORK, RESERVE);
cudnnStatus_t cudnnRNNBackwardData(
    RNN, int seqLength, STEPS_IN(y), STEPS_IN(dy), IN(dhy), IN(dcy), WEIGHTS, IN(hx), IN(cx),
    STEPS_OUT(dx), OUT(dhx), OUT(dcx), WORK, RESERVE);
cudnnStatus_t cudnnRNNBackwardDataEx(
    RNN, DATA_IN(y), DATA_IN(dy), DATA_IN(dc), IN(dhy), IN(dcy), WEIGHTS, IN(hx), IN(cx),
    DATA_OUT(dx), OUT(dhx), OUT(dcx), DATA_OUT(dk), WORK, RESERVE);
cudnnStatus_t cudnnRNNBackwardWeights(
    RNN, int seqLength, STEPS_IN(x), IN(hx), STEPS_IN(y), WORK, GRADIENT, RESERVE);
cudnnStatus_t cudnnRNNBackwardWeightsEx(
    RNN, DATA_IN(x), IN(hx), DATA_IN(y), WORK, GRADIENT, RESERVE);
